/* A job with something for `mpiexec --profile` to find. Ranks in a row trade edges with their neighbours, and one has
 * more work than the rest. Sleeping stands for the work, so that the picture is the same on any number of cores. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { STEPS = 6, SWEEPS = 3, EDGE = 2048, TABLE = 1 << 17 };

static double edges[2][EDGE], halos[2][EDGE], table[TABLE];

static void work(long microseconds) { nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL); }

static void trade_edges(int rank, int size) {
    int neighbours[2] = {rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL};
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int side = 0; side < 2; side++) {
        MPI_Irecv(halos[side], EDGE, MPI_DOUBLE, neighbours[side], 0, MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(edges[side], EDGE, MPI_DOUBLE, neighbours[side], 0, MPI_COMM_WORLD, &requests[2 + side]);
    }
    MPI_Waitall(4, requests, statuses);
}

int main(int argc, char **argv) {
    int rank, size, sweeps = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) work(12000);
    MPI_Bcast(table, TABLE, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int step = 0; step < STEPS; step++) {
        int done = 0;
        for (; done < SWEEPS; done++) {
            work(rank == size / 3 ? 9000 : 5000 + 400 * ((rank + done) % 3));
            trade_edges(rank, size);
        }
        MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
        sweeps += done;
    }
    if (rank == 0) printf("%d sweeps\n", sweeps);
    MPI_Finalize();
    return 0;
}
