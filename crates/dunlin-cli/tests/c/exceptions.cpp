// A C++ exception from a callback passes through the library, which works afterwards.
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "check.h"

struct Thrown {
    int code;
};

template <typename Call> static int caught(Call call) {
    try {
        call();
    } catch (const Thrown &thrown) {
        return thrown.code;
    }
    return MPI_SUCCESS;
}

static void throw_error(MPI_Comm *, int *code, ...) { throw Thrown{class_of(*code)}; }
static void throw_in_reduction(void *, void *, int *, MPI_Datatype *) { throw Thrown{-1}; }
static int throw_in_copy(MPI_Comm, int, void *, void *, void *, int *) { throw Thrown{-2}; }

CASE(from_an_error_handler) {
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Comm_create_errhandler, throw_error);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    EACH(i, 3) CHECK_EQ(caught([] { MPI_Send(&me, 1, MPI_INT, ranks, 0, WORLD); }), MPI_ERR_RANK);
}

CASE(from_an_operation) {
    MPI_Op operation = GET(MPI_Op, MPI_Op_create, throw_in_reduction, 1);
    int sum = 0;
    CHECK_EQ(caught([&] { MPI_Reduce_local(&me, &sum, 1, MPI_INT, operation); }), -1);
    MPI_Op_free(&operation);
}

CASE(from_an_attribute_callback) {
    MPI_Comm copy;
    int key;
    MPI_Comm_create_keyval(throw_in_copy, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
    MPI_Comm_set_attr(SELF, key, nullptr);
    CHECK_EQ(caught([&] { MPI_Comm_dup(SELF, &copy); }), -2);
    MPI_Comm_delete_attr(SELF, key);
    MPI_Comm_free_keyval(&key);
}
