/* Integrates 4 / (1 + x^2) from 0 to 1, which gives pi. The ranks take the strips in turn. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    const int strips = 10000000;
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double area = 0, pi;
    for (int i = rank; i < strips; i += size) {
        double x = (i + 0.5) / strips;
        area += 4 / (1 + x * x) / strips;
    }
    MPI_Reduce(&area, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("pi is about %.10f\n", pi);

    MPI_Finalize();
    return 0;
}
