/* y = Ax in three ways: the ranks share out A's rows, its columns, or its blocks. Faster ranks get more. */
#include <dunlin.h>
#include <stdio.h>

enum { N = 240, BLOCK = 20, SIDE = N / BLOCK };

static double x[N];

/* Adds the product of part of A, whose entries are i + j, to y. */
static void multiply(double y[], int row, int rows, int column, int columns) {
    for (int i = row; i < row + rows; i++)
        for (int j = column; j < column + columns; j++) y[i] += (i + j) * x[j];
}

static void print(const char *way, const double y[]) {
    double sum = 0;
    for (int i = 0; i < N; i++) sum += y[i];
    printf("by %s, y adds up to %.0f\n", way, sum);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int j = 0; j < N; j++) x[j] = j % 3;

    double speed[size], y[N];
    int counts[size], starts[size];
    Dunlin_Speeds(NULL, NULL, speed, MPI_COMM_WORLD);
    Dunlin_Split(N, NULL, size, speed, counts, starts);

    /* With rows, each rank has a part of y. */
    double rows[N] = {0};
    multiply(rows, starts[rank], counts[rank], 0, N);
    MPI_Gatherv(rows + starts[rank], counts[rank], MPI_DOUBLE, y, counts, starts, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (rank == 0) print("rows", y);

    /* With columns, each has a term of all of y. */
    double columns[N] = {0};
    multiply(columns, 0, N, starts[rank], counts[rank]);
    MPI_Reduce(columns, y, N, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) print("columns", y);

    /* Blocks are tasks, and could differ in cost. */
    double blocks[N] = {0}, cost[SIDE * SIDE];
    int owner[SIDE * SIDE];
    for (int block = 0; block < SIDE * SIDE; block++) cost[block] = BLOCK * BLOCK;
    Dunlin_Assign(SIDE * SIDE, cost, size, speed, owner);
    for (int block = 0; block < SIDE * SIDE; block++)
        if (owner[block] == rank) multiply(blocks, block / SIDE * BLOCK, BLOCK, block % SIDE * BLOCK, BLOCK);
    MPI_Reduce(blocks, y, N, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) print("blocks", y);

    MPI_Finalize();
    return 0;
}
