/* Jobs whose profiles are known. The first argument names one, and the second is how often it repeats. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, next, previous, repeats;
static char out[1 << 20], in[1 << 20];

static void work(long milliseconds) { nanosleep(&(struct timespec){.tv_nsec = 1000000 * milliseconds}, NULL); }

static void ring(void) {
    for (int i = 0; i < repeats; i++) {
        MPI_Send(out, 24, MPI_BYTE, next, i, WORLD); /* ring's send */
        MPI_Recv(in, 24, MPI_BYTE, previous, i, WORLD, MPI_STATUS_IGNORE);
    }
}

/* Each rank sends the next one message in each way, with a tag for each. Message n has 8^n bytes. */
static void modes(void) {
    MPI_Request requests[7];
    MPI_Status statuses[7];
    MPI_Message message;
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Irecv(in, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &requests[0]);
    MPI_Recv_init(in + 1, 8, MPI_BYTE, previous, 1, WORLD, &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Ssend(out, 1, MPI_BYTE, next, 0, WORLD);
    MPI_Send_init(out, 8, MPI_BYTE, next, 1, WORLD, &requests[2]);
    MPI_Start(&requests[2]);
    MPI_Waitall(3, requests, statuses);
    for (int i = 1; i < 3; i++) MPI_Request_free(&requests[i]);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(out, 64, MPI_BYTE, next, 2, WORLD);
    MPI_Mprobe(previous, 2, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 64, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 512, MPI_BYTE, size - 1 - next, 3, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, statuses);
    for (int tag = 4; tag < 7; tag++) MPI_Isend(out, 1 << 3 * tag, MPI_BYTE, next, tag, WORLD, &requests[tag - 4]);
    for (int tag = 6; tag >= 4; tag--) MPI_Recv(in, sizeof in, MPI_BYTE, previous, tag, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(3, requests, statuses);
    MPI_Send(out, 1, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
    MPI_Comm_free(&reversed);
}

/* Rank 1 is late for a collective, which the odd repeats start and end apart. */
static void straggler(void) {
    for (int i = 0; i < repeats; i++) {
        MPI_Request request;
        work(rank == 1 ? 60 : 5);
        if (i % 2 == 0) {
            MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD);
        } else {
            MPI_Ibarrier(WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
    }
}

/* Rank 1 is late with a message that the others pass along. */
static void chain(void) {
    for (int i = 0; i < repeats; i++) {
        if (rank == 1) work(60);
        if (rank != 1) MPI_Recv(in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
        if (next != 1) MPI_Send(out, 1, MPI_INT, next, 0, WORLD);
    }
}

/* A window in mapped memory and one in private memory, and then a file. */
static void stores(const char *path) {
    for (int mapped = 0; mapped < 2; mapped++) {
        MPI_Win window;
        char *memory;
        if (mapped) MPI_Win_allocate(4096, 1, MPI_INFO_NULL, WORLD, &memory, &window);
        else MPI_Win_create(in, 4096, 1, MPI_INFO_NULL, WORLD, &window);
        MPI_Win_fence(0, window);
        for (int i = 0; i < repeats; i++) MPI_Put(out, 100, MPI_BYTE, next, 100 * i, 100, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        MPI_Win_free(&window);
    }
    MPI_File file;
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 5000 * rank, out, 5000, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void *ring_of_thread(void *tag) {
    for (int i = 0; i < repeats; i++)
        MPI_Sendrecv(out, 0, MPI_BYTE, next, *(int *)tag, in, 0, MPI_BYTE, previous, *(int *)tag, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static void threads(void) {
    pthread_t threads[3];
    int tags[3] = {0, 1, 2};
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, ring_of_thread, &tags[i]);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

/* After a ring, rank 0 waits for rank 1, which does what `how` says. */
static void fail(const char *how) {
    ring();
    MPI_Barrier(WORLD);
    if (rank == 1) {
        work(200);
        if (!strcmp(how, "abort")) MPI_Abort(WORLD, 7);
        if (!strcmp(how, "killed")) raise(SIGKILL);
        if (!strcmp(how, "stall")) puts("stalled");
        while (!strcmp(how, "stall")) work(500);
    }
    MPI_Recv(in, 1, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE); /* the last call */
}

static void markup(void);

int main(int argc, char **argv) {
    int level;
    const char *name = argv[1];
    MPI_Init_thread(&argc, &argv, strcmp(name, "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size, previous = (rank + size - 1) % size, repeats = atoi(argv[2]);
    if (!strcmp(name, "ring")) ring();
    else if (!strcmp(name, "modes")) modes();
    else if (!strcmp(name, "straggler")) straggler();
    else if (!strcmp(name, "chain")) chain();
    else if (!strcmp(name, "threads")) threads();
    else if (!strcmp(name, "stores")) stores(argv[3]);
    else if (!strcmp(name, "markup")) markup();
    else fail(name);
    MPI_Finalize();
    return 0;
}

static void markup(void) {
    chain();
    if (rank == 0) work(60);
#line 7 "<img src=x onerror=alert(1)>\033[2J.c"
    MPI_Barrier(WORLD);
}
