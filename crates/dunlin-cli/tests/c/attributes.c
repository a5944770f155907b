/* Attributes and their callbacks, and info objects. */
#include "check.h"

#define VALUE(number) ((void *)(intptr_t)(number))

/* The values deleted so far, as decimal digits. */
static int deleted;

static int note_deletion(void *value, void *state) {
    int finalized;
    MPI_Finalized(&finalized);
    CHECK(state == &deleted && !finalized);
    deleted = 10 * deleted + (intptr_t)value;
    return MPI_SUCCESS;
}

/* The callbacks call MPI, as a library's would. */
static int delete_from_comm(MPI_Comm comm, int key, void *value, void *state) {
    CHECK_EQ(sum_over(WORLD, 1), ranks);
    return note_deletion(value, state);
}

static int delete_from_type(MPI_Datatype type, int key, void *value, void *state) {
    return note_deletion(value, state);
}

static int copy_doubled(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep) {
    *(void **)copy = VALUE(2 * (intptr_t)value);
    *keep = size_of(comm) == ranks;
    return MPI_SUCCESS;
}

static int refuse_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep) {
    return MPI_ERR_OTHER;
}

static int new_key(MPI_Comm_copy_attr_function *copy) {
    int key;
    MPI_Comm_create_keyval(copy, delete_from_comm, &key, &deleted);
    return key;
}

static intptr_t attribute(MPI_Comm comm, int key) {
    void *value;
    return GET(int, MPI_Comm_get_attr, comm, key, &value) ? (intptr_t)value : -1;
}

CASE(values_are_deleted_once) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    int key = new_key(MPI_COMM_NULL_COPY_FN);
    deleted = 0;
    CHECK_EQ(attribute(comm, key), -1);
    MPI_Comm_set_attr(comm, key, VALUE(1));
    MPI_Comm_set_attr(comm, key, VALUE(2));
    CHECK(attribute(comm, key) == 2 && attribute(WORLD, key) == -1 && deleted == 1);
    MPI_Comm_delete_attr(comm, key);
    CHECK(attribute(comm, key) == -1 && deleted == 12);
    MPI_Comm_set_attr(comm, key, VALUE(3));
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&comm);
    CHECK(key == MPI_KEYVAL_INVALID && deleted == 123);
}

CASE(duplicates_copy_by_callback) {
    int keys[] = {new_key(MPI_COMM_NULL_COPY_FN), new_key(MPI_COMM_DUP_FN), new_key(copy_doubled)};
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD), copies[2], part;
    EACH(i, 3) MPI_Comm_set_attr(comm, keys[i], VALUE(3));
    MPI_Comm_dup(comm, &copies[0]);
    MPI_Comm_split(comm, 0, 0, &part);
    MPI_Request request = GET(MPI_Request, MPI_Comm_idup, comm, &copies[1]);
    MPI_Comm_set_attr(comm, keys[1], VALUE(4));
    MPI_Wait(&request, IGNORE);
    CHECK_EQ(attribute(part, keys[1]), -1);
    EACH(i, 2) {
        EACH(key, 3) CHECK_EQ(attribute(copies[i], keys[key]), INTS(-1, 3, 6)[key]);
        deleted = 0;
        MPI_Comm_free(&copies[i]);
        CHECK(deleted == 36 || deleted == 63);
    }
    MPI_Comm_free(&comm);
    MPI_Comm_free(&part);
    EACH(i, 3) MPI_Comm_free_keyval(&keys[i]);
}

CASE(a_failed_copy_fails_the_duplicate) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD), copy;
    int key = new_key(refuse_copy);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_set_attr(comm, key, VALUE(1));
    CHECK(class_of(MPI_Comm_dup(comm, &copy)) == MPI_ERR_OTHER && copy == MPI_COMM_NULL);
    CHECK_EQ(class_of(MPI_Comm_set_attr(comm, MPI_TAG_UB, VALUE(1))), MPI_ERR_KEYVAL);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&key);
}

CASE(datatypes_have_attributes) {
    MPI_Datatype type = GET(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT);
    void *value;
    int key;
    deleted = 0;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, delete_from_type, &key, &deleted);
    MPI_Type_set_attr(type, key, VALUE(4));
    MPI_Type_set_attr(MPI_INT, key, VALUE(5));
    MPI_Datatype copy = GET(MPI_Datatype, MPI_Type_dup, type);
    CHECK(GET(int, MPI_Type_get_attr, copy, key, &value) && value == VALUE(4));
    MPI_Type_free(&copy);
    MPI_Type_delete_attr(MPI_INT, key);
    MPI_Type_free_keyval(&key);
    MPI_Type_free(&type);
    CHECK_EQ(deleted, 454);
}

static int has(MPI_Info info, const char *key, const char *expected) {
    char value[32];
    int length = sizeof value, found = GET(int, MPI_Info_get_string, info, key, &length, value);
    return expected ? found && !strcmp(value, expected) && length == (int)strlen(expected) + 1 : !found;
}

CASE(info_objects) {
    MPI_Info info;
    char key[MPI_MAX_INFO_KEY + 1], cut[4];
    int length = sizeof cut;
    MPI_Info_create(&info);
    MPI_Info_set(info, "b", "first");
    MPI_Info_set(info, "a", "second");
    MPI_Info_set(info, "b", "third");
    MPI_Info copy = GET(MPI_Info, MPI_Info_dup, info);
    MPI_Info_delete(info, "b");
    MPI_Info_get_nthkey(info, 0, key);
    CHECK(GET(int, MPI_Info_get_nkeys, info) == 1 && !strcmp(key, "a") && has(info, "b", NULL));
    CHECK(GET(int, MPI_Info_get_nkeys, copy) == 2 && has(copy, "b", "third") && has(copy, "A", NULL));
    CHECK(GET(int, MPI_Info_get_string, copy, "a", &length, cut) && length == 7 && !strcmp(cut, "sec"));
    CHECK(GET(int, MPI_Info_get_valuelen, copy, "b", &length) && length == 5);
    CHECK(GET(int, MPI_Info_get, copy, "b", 2, cut) && !strcmp(cut, "th"));
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
    CHECK(info == MPI_INFO_NULL);
}

CASE(the_environment_is_an_info_object) {
    char count[16];
    snprintf(count, sizeof count, "%d", ranks);
    CHECK(has(MPI_INFO_ENV, "maxprocs", count));
}

static void check_deletion_order(void) { CHECK_EQ(deleted / (deleted > 999 ? 10 : 1), 321); }

CASE(finalize_starts_with_the_attributes_of_self_in_reverse) {
    int keys[4];
    EACH(i, 4) keys[i] = new_key(MPI_COMM_NULL_COPY_FN);
    MPI_Comm_set_attr(WORLD, keys[3], VALUE(9));
    EACH(i, 3) MPI_Comm_set_attr(SELF, keys[(i + 1) % 3], VALUE(i + 1));
    deleted = 0, after_finalize = check_deletion_order;
}
