/* The loops of bench.F90, in C. */
#include <mpi.h>

void with_c_(const int *is_pingpong, const int *own_rank, const int *all_rounds, const int *count, double *a, double *b) {
    int pingpong = *is_pingpong, rank = *own_rank, rounds = *all_rounds, n = *count;
    for (int i = 0; i < rounds; i++) {
        if (!pingpong) {
            MPI_Allreduce(a, b, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        } else if (rank < 2) {
            if (rank == 0) MPI_Send(a, n, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
            MPI_Recv(b, n, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (rank == 1) MPI_Send(a, n, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        }
    }
}
