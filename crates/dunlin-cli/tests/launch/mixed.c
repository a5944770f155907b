/* Rank 0 of a job whose other two ranks are in rust.rs. */
#include <assert.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct reading { bool valid; double value; int station; };
enum { COUNT = 100000 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Datatype type, fields[] = {MPI_C_BOOL, MPI_DOUBLE, MPI_INT};
    MPI_Aint offsets[] = {0, offsetof(struct reading, value), offsetof(struct reading, station)};
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, offsets, fields, &type);
    MPI_Type_commit(&type);
    for (int rank = 1; rank < 3; rank++) {
        struct reading readings[] = {{true, 0.5, rank}, {true, 0.5, rank}};
        MPI_Sendrecv_replace(readings, 2, type, rank, 7, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        assert(readings[1].valid && readings[1].value == 2 && readings[1].station == rank);
        MPI_Send(&(char){2}, 1, MPI_BYTE, rank, 0, MPI_COMM_WORLD); /* not a bool */
    }

    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    static double ones[COUNT];
    for (int i = 0; i < COUNT; i++) ones[i] = 1;
    MPI_Allreduce(MPI_IN_PLACE, ones, COUNT, MPI_DOUBLE, MPI_SUM, copy);
    struct { double value; int rank; } best = {0, 0};
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, copy);
    int sum = 0;
    MPI_Request request;
    MPI_Allreduce_init(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert(ones[COUNT - 1] == 3 && best.rank == 1 && sum == 3);
    puts("C agrees");
    return MPI_Finalize();
}
