/* chatter FILE: sums 64 KiB over all ranks again and again, until FILE exists. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { COUNT = 16384 };

int main(int argc, char **argv) {
    static int values[COUNT];
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; !values[0]; round++) {
        values[0] = access(argv[1], F_OK) == 0;
        for (int i = 1; i < COUNT; i++) values[i] = i + round;
        MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 1; i < COUNT; i++)
            if (values[i] != size * (i + round)) MPI_Abort(MPI_COMM_WORLD, 3);
        if (round == 0) printf("up\n");
        usleep(10000);
    }
    return MPI_Finalize();
}
