/* Collectives on which rank 1 disagrees with the others. */
#include "case.h"

static int data[1 << 18], more[1 << 18];

static void root(void) {
    MPI_Bcast(data, 1, MPI_INT, rank == 1, WORLD);
}

static void root_on_freed_comm(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Bcast(data, 1, MPI_INT, rank == 1, comm);
    MPI_Comm_free(&comm);
}

static void root_long_ago(void) {
    root();
    for (int i = 0; i < 3000; i++)
        MPI_Allreduce(data, more, 1 + i % 2, MPI_INT, MPI_SUM, WORLD);
}

static void root_unheard(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    root();
}

static void kind(void) {
    if (rank == 1)
        MPI_Barrier(WORLD);
    else
        MPI_Allreduce(data, more, 1, MPI_INT, MPI_SUM, WORLD);
}

static void extra_barrier(void) {
    if (rank == 1)
        MPI_Barrier(WORLD);
}

static void operation(void) {
    MPI_Allreduce(data, more, 1, MPI_INT, rank == 1 ? MPI_MAX : MPI_SUM, WORLD);
}

static void short_message(void) {
    MPI_Bcast(data, rank == 1 ? 3 : 2, MPI_INT, 0, WORLD);
}

static void long_message(void) {
    MPI_Bcast(data, rank == 1 ? 200000 : 250000, MPI_INT, 0, WORLD);
}

static void empty_message(void) {
    MPI_Bcast(data, rank == 1 ? 0 : 2, MPI_INT, 0, WORLD);
}

static void varied(void) {
    const int counts[] = {1, 3}, places[] = {0, 1};
    MPI_Gatherv(data, 1 + rank, MPI_INT, more, counts, places, MPI_INT, 0, WORLD);
}

static void nonblocking(void) {
    MPI_Request request;
    MPI_Ireduce(data, more, 1, MPI_INT, rank == 1 ? MPI_MAX : MPI_SUM, 0, WORLD, &request);
    MPI_Wait(&request, IGNORE);
}

static void persistent(void) {
    MPI_Request request;
    MPI_Bcast_init(data, 1, MPI_INT, rank == 1, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

int main(int argc, char **argv) {
    const struct test_case cases[] = {
        CASE(root), CASE(root_on_freed_comm), CASE(root_long_ago), CASE(root_unheard), CASE(kind), CASE(extra_barrier),
        CASE(operation), CASE(short_message), CASE(long_message), CASE(empty_message), CASE(varied),
        CASE(nonblocking), CASE(persistent), {0},
    };
    return run_case(argc, argv, cases);
}
