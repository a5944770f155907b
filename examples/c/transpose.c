/* Transposes a matrix on its way from the first rank to the last, with a datatype that reads it column by column. */
#include <mpi.h>
#include <stdio.h>

enum { ROWS = 3, COLUMNS = 4 };

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    MPI_Datatype column, by_columns;
    MPI_Type_vector(ROWS, 1, COLUMNS, MPI_INT, &column);
    MPI_Type_create_hvector(COLUMNS, 1, sizeof(int), column, &by_columns);
    MPI_Type_commit(&by_columns);

    int matrix[ROWS][COLUMNS] = {{11, 12, 13, 14}, {21, 22, 23, 24}, {31, 32, 33, 34}};
    MPI_Request send = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Isend(matrix, 1, by_columns, size - 1, 0, MPI_COMM_WORLD, &send);
    if (rank == size - 1) {
        int transposed[COLUMNS][ROWS];
        MPI_Recv(transposed, COLUMNS * ROWS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < COLUMNS; i++)
            for (int j = 0; j < ROWS; j++) printf("%d%c", transposed[i][j], j < ROWS - 1 ? ' ' : '\n');
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);

    MPI_Type_free(&column);
    MPI_Type_free(&by_columns);
    MPI_Finalize();
    return 0;
}
