/* Names that the standard has removed, which the MPICH ABI keeps for textbook programs. */
#include "check.h"

static int old_spans(MPI_Datatype type, MPI_Aint lb, MPI_Aint ub) {
    return GET(MPI_Aint, MPI_Type_lb, type) == lb && GET(MPI_Aint, MPI_Type_ub, type) == ub &&
           GET(MPI_Aint, MPI_Type_extent, type) == ub - lb;
}

CASE(markers_set_the_bounds_and_stick) {
    int numbers[12], got[2];
    MPI_Datatype marked, outer;
    MPI_Type_struct(3, INTS(1, 1, 1), (MPI_Aint[]){-4, 0, 20}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
    CHECK(old_spans(marked, -4, 20) && GET(int, MPI_Type_size, marked) == sizeof(int));
    MPI_Type_struct(2, INTS(1, 1), (MPI_Aint[]){0, 100}, (MPI_Datatype[]){marked, MPI_INT}, &outer);
    CHECK(old_spans(outer, -4, 20));
    EACH(i, 12) numbers[i] = i;
    MPI_Sendrecv(numbers + 1, 2, committed(marked), right, 0, got, 2, MPI_INT, left, 0, WORLD, IGNORE);
    CHECK_INTS(got, 1, 7);
    MPI_Type_free(&marked);
    MPI_Type_free(&outer);
}

CASE(constructors_and_addresses) {
    double pair[2];
    MPI_Datatype vector = GET(MPI_Datatype, MPI_Type_hvector, 3, 1, 16, MPI_INT);
    MPI_Datatype indexed = GET(MPI_Datatype, MPI_Type_hindexed, 2, INTS(1, 2), (MPI_Aint[]){40, 8}, MPI_INT);
    CHECK(old_spans(vector, 0, 36) && old_spans(indexed, 8, 44));
    CHECK_EQ(GET(MPI_Aint, MPI_Address, &pair[1]) - GET(MPI_Aint, MPI_Address, &pair[0]), sizeof(double));
    MPI_Type_free(&vector);
    MPI_Type_free(&indexed);
}

static int last_class;
static void note_error(MPI_Comm *comm, int *code, ...) { last_class = class_of(*code); }

CASE(error_handlers) {
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Errhandler_create, note_error);
    MPI_Errhandler_set(WORLD, handler);
    MPI_Errhandler got = GET(MPI_Errhandler, MPI_Errhandler_get, WORLD);
    MPI_Send(NULL, 0, MPI_INT, ranks, 0, WORLD);
    CHECK(got == handler && last_class == MPI_ERR_RANK);
    MPI_Errhandler_set(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Errhandler_free(&got);
}

CASE(attributes) {
    int key, found, *value;
    MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &key, NULL);
    MPI_Attr_put(WORLD, key, &me);
    MPI_Comm copy = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Attr_delete(WORLD, key);
    MPI_Attr_get(copy, key, &value, &found);
    CHECK(found && value == &me);
    MPI_Keyval_free(&key);
    MPI_Comm_free(&copy);
}

CASE(fortran_statuses) {
    MPI_Status status, back;
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    MPI_Sendrecv_replace(INTS(1, 2), 2, MPI_INT, right, 9, left, 9, WORLD, &status);
    MPI_Status_c2f(&status, fortran);
    MPI_Status_f2c(fortran, &back);
    CHECK(fortran[MPI_F_SOURCE] == left && fortran[MPI_F_TAG] == 9 && count_of(&back, MPI_INT) == 2);
}
