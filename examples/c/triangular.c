/* y = Lx, where L is lower triangular. Later rows cost more, and the parallel loop evens that out as it runs. */
#include <dunlin.h>
#include <stdio.h>

enum { N = 2000 };

int main(int argc, char **argv) {
    int rank, more;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    static double x[N], mine[N], y[N];
    for (int j = 0; j < N; j++) x[j] = j % 3;

    Dunlin_Loop loop;
    MPI_Count first, end;
    Dunlin_Loop_start(0, N, DUNLIN_SCHEDULE_AUTO, MPI_COMM_WORLD, &loop);
    while (Dunlin_Loop_next(&loop, &first, &end, &more) == MPI_SUCCESS && more)
        for (MPI_Count i = first; i < end; i++)
            for (int j = 0; j <= i; j++) mine[i] += (i + j) * x[j];

    MPI_Reduce(mine, y, N, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    double sum = 0;
    for (int i = 0; i < N; i++) sum += y[i];
    if (rank == 0) printf("y adds up to %.0f\n", sum);

    MPI_Finalize();
    return 0;
}
