/* Counts primes by handing a range to each worker that reports back. The workers are another program:
 *
 *     mpiexec -n 1 ./master : -n 3 ./worker
 */
#include <mpi.h>
#include <stdio.h>

enum { LIMIT = 1000000, CHUNK = 20000 };

int main(int argc, char **argv) {
    int size, next = 0, primes = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2) {
        fprintf(stderr, "the master needs at least one worker\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    for (int working = size - 1; working > 0;) {
        int found;
        MPI_Status status;
        MPI_Recv(&found, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        primes += found;

        /* An empty range sends the worker home. */
        int range[2] = {next, next < LIMIT ? next + CHUNK : next};
        MPI_Send(range, 2, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
        if (range[0] == range[1]) working--;
        next = range[1];
    }
    printf("there are %d primes below %d\n", primes, LIMIT);

    MPI_Finalize();
    return 0;
}
