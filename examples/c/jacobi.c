/* Finds the steady heat in a square plate whose top edge is held at 100 and the other edges at 0, by Jacobi iteration.
 * Each rank has a block of the plate, framed by a halo of its neighbours' cells. By symmetry, the mean is 25. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { N = 24 };

/* How many of the N cells along an edge go to part `index` of `parts`. */
static int share(int index, int parts) { return (index + 1) * N / parts - index * N / parts; }

int main(int argc, char **argv) {
    int size, rank, dims[2] = {0, 0}, periods[2] = {0, 0}, coords[2], up, down, left, right;
    MPI_Comm grid;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, dims);
    if (dims[0] > N) {
        fprintf(stderr, "a grid of %d by %d ranks does not fit %d by %d cells\n", dims[0], dims[1], N, N);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 1, &grid);
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_coords(grid, rank, 2, coords);
    MPI_Cart_shift(grid, 0, 1, &up, &down);
    MPI_Cart_shift(grid, 1, 1, &left, &right);

    int rows = share(coords[0], dims[0]), columns = share(coords[1], dims[1]);
    double heat[rows + 2][columns + 2], old[rows + 2][columns + 2];
    memset(heat, 0, sizeof heat);
    if (up == MPI_PROC_NULL)
        for (int j = 1; j <= columns; j++) heat[0][j] = 100;

    MPI_Datatype row, column;
    MPI_Type_contiguous(columns, MPI_DOUBLE, &row);
    MPI_Type_vector(rows, 1, columns + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&row);
    MPI_Type_commit(&column);

    double change, total;
    do {
        MPI_Sendrecv(&heat[1][1], 1, row, up, 0, &heat[rows + 1][1], 1, row, down, 0, grid, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&heat[rows][1], 1, row, down, 0, &heat[0][1], 1, row, up, 0, grid, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&heat[1][1], 1, column, left, 0, &heat[1][columns + 1], 1, column, right, 0, grid,
                     MPI_STATUS_IGNORE);
        MPI_Sendrecv(&heat[1][columns], 1, column, right, 0, &heat[1][0], 1, column, left, 0, grid, MPI_STATUS_IGNORE);

        memcpy(old, heat, sizeof heat);
        change = total = 0;
        for (int i = 1; i <= rows; i++) {
            for (int j = 1; j <= columns; j++) {
                heat[i][j] = (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) / 4;
                change += heat[i][j] - old[i][j]; /* the plate only ever warms */
                total += heat[i][j];
            }
        }
        MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_SUM, grid);
    } while (change > 1e-4);

    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, grid);
    if (rank == 0) printf("the mean heat is %.3f\n", total / (N * N));

    MPI_Type_free(&row);
    MPI_Type_free(&column);
    MPI_Comm_free(&grid);
    MPI_Finalize();
    return 0;
}
