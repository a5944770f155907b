/* Faults that only `mpiexec --check` reports, and programs that come near them. */
#include "case.h"

static int data[64], more[64];

static MPI_Datatype ints_and_double(int ints) {
    const int lengths[] = {ints, 1};
    const MPI_Aint places[] = {0, 32};
    const MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE};
    MPI_Datatype type;
    MPI_Type_create_struct(2, lengths, places, types, &type); /* @struct */
    MPI_Type_commit(&type);
    return type;
}

static void types(void) {
    for (int i = 0; i < 3; i++) {
        if (rank == 0)
            MPI_Send(data, 2, MPI_INT, 1, i, WORLD); /* @ints */
        else
            MPI_Recv(data, 2, MPI_FLOAT, MPI_ANY_SOURCE, i, WORLD, IGNORE); /* @floats */
    }
}

static void struct_types(void) {
    MPI_Datatype type = ints_and_double(rank == 0 ? 2 : 4);
    MPI_Request request;
    if (rank == 0)
        MPI_Send_init(data, 1, type, 1, 0, WORLD, &request); /* @two */
    else
        MPI_Recv_init(data, 1, type, 0, 0, WORLD, &request); /* @four */
    MPI_Type_free(&type);
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

static void collective_types(void) {
    MPI_Bcast(data, 2, rank == 0 ? MPI_INT : MPI_FLOAT, 0, WORLD); /* @bcast */
    MPI_Allgather(data, 2, MPI_INT, more, 1, MPI_DOUBLE, WORLD);   /* @allgather */
}

static void buffered(void) {
    MPI_Send(data, 1, MPI_INT, 1 - rank, 0, WORLD); /* @buffered */
    MPI_Recv(data, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
}

static void changed(void) {
    MPI_Request request;
    MPI_Isend(data, 8, MPI_INT, (rank + 1) % size, 0, WORLD, &request); /* @changed */
    MPI_Recv(more, 8, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    MPI_Barrier(WORLD);
    data[7]++;
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
}

static void overlap(void) {
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Send(data, 4, MPI_INT, 1, 0, WORLD);
        MPI_Send(data, 4, MPI_INT, 1, 0, WORLD);
        return;
    }
    MPI_Irecv(data, 4, MPI_INT, 0, 0, WORLD, &requests[0]);     /* @first */
    MPI_Irecv(data + 3, 4, MPI_INT, 0, 0, WORLD, &requests[1]); /* @second */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void collective_buffers(void) {
    MPI_Request requests[2];
    MPI_Iallreduce(more, data, 4, MPI_INT, MPI_SUM, WORLD, &requests[0]); /* @sum */
    MPI_Ibcast(data + 3, 2, MPI_INT, 0, WORLD, &requests[1]);             /* @within */
    MPI_Wait(&requests[1], IGNORE);
    more[3]++;
    MPI_Wait(&requests[0], IGNORE);
}

static void file_buffer(void) {
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_iwrite_at(file, 0, data, 4, MPI_INT, &request); /* @write */
    data[0]++;
    MPI_Wait(&request, IGNORE);
    MPI_File_close(&file);
}

static void window_types(void) {
    MPI_Win window;
    MPI_Win_create(data, sizeof data, sizeof *data, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(more, 1, MPI_FLOAT, rank, 0, 1, MPI_INT, window);     /* @put */
    MPI_Get(more + 1, 1, MPI_FLOAT, rank, 1, 1, MPI_INT, window); /* @get */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void leftovers(void) {
    MPI_Request request;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm); /* @comm */
    ints_and_double(1);
    if (rank == 0)
        MPI_Isend(data, 1, MPI_INT, 1, 7, WORLD, &request); /* @unwanted */
}

static void no_epoch(void) {
    MPI_Win window;
    MPI_Win_create(data, sizeof data, sizeof *data, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0)
        MPI_Put(more, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_free(&window);
}

static void correct(void) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, done = 0;
    MPI_Datatype column, record = ints_and_double(2);
    MPI_Request requests[4];
    MPI_Message message;

    /* Receives that interleave, with a type that differs from the sender's only in its layout. */
    MPI_Type_vector(8, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    for (int i = 0; i < 2; i++) {
        MPI_Recv_init(data + i, 1, column, previous, i, WORLD, &requests[i]);
        MPI_Send_init(more, 8, MPI_INT, next, i, WORLD, &requests[2 + i]);
    }
    for (int round = 0; round < 3; round++) {
        more[0] = round;
        MPI_Startall(4, requests);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&requests[i]);

    /* A message that ends before the types differ, and one that is taken as bytes. */
    MPI_Sendrecv(more, 2, MPI_INT, next, 0, data, 1, record, previous, 0, WORLD, IGNORE);
    MPI_Isend(more, 1, record, next, 0, WORLD, requests);
    MPI_Mprobe(previous, 0, WORLD, &message, IGNORE);
    MPI_Mrecv(data, 16, MPI_PACKED, &message, IGNORE);
    while (!done)
        MPI_Request_get_status(requests[0], &done, IGNORE);
    more[0]++;
    MPI_Wait(requests, IGNORE);

    /* Receives that write nothing, and arguments that do not count. */
    MPI_Irecv(data, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, requests);
    MPI_Sendrecv_replace(data, 4, MPI_INT, next, 0, previous, 0, WORLD, IGNORE);
    MPI_Wait(requests, IGNORE);
    MPI_Gather(more, 2, MPI_INT, data, 1, rank == 0 ? MPI_2INT : MPI_DOUBLE, 0, WORLD);
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_FLOAT, data, 1, MPI_INT, WORLD);

    /* Collectives that only read the same memory. */
    MPI_Ibcast(rank == 0 ? more : data, 2, MPI_INT, 0, WORLD, &requests[0]);
    MPI_Iallgather(more, 1, MPI_INT, data + 2, 1, MPI_INT, WORLD, &requests[1]);
    MPI_Ireduce(more, data + (rank == 0 ? 32 : 0), 4, MPI_INT, MPI_SUM, 0, WORLD, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&column);
    MPI_Type_free(&record);
}

int main(int argc, char **argv) {
    const struct test_case cases[] = {
        CASE(types), CASE(struct_types), CASE(collective_types), CASE(buffered), CASE(changed), CASE(overlap),
        CASE(leftovers), CASE(no_epoch), CASE(correct), CASE(collective_buffers), CASE(file_buffer),
        CASE(window_types), {0},
    };
    return run_case(argc, argv, cases);
}
