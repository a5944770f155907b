/* The dot product of two vectors, which the first rank deals out in pieces that need not be equal. */
#include <mpi.h>
#include <stdio.h>

enum { N = 1000 };

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int starts[size], counts[size];
    for (int i = 0; i < size; i++) {
        starts[i] = i * N / size;
        counts[i] = (i + 1) * N / size - starts[i];
    }

    static double x[N], y[N], my_x[N], my_y[N];
    if (rank == 0) {
        for (int i = 0; i < N; i++) {
            x[i] = i + 1;
            y[i] = N - i;
        }
    }
    MPI_Scatterv(x, counts, starts, MPI_DOUBLE, my_x, counts[rank], MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Scatterv(y, counts, starts, MPI_DOUBLE, my_y, counts[rank], MPI_DOUBLE, 0, MPI_COMM_WORLD);

    double part = 0, product;
    for (int i = 0; i < counts[rank]; i++) part += my_x[i] * my_y[i];
    MPI_Reduce(&part, &product, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("the dot product is %.0f\n", product);

    MPI_Finalize();
    return 0;
}
