#define CHECK(condition) if (.not. (condition)) error stop __LINE__
