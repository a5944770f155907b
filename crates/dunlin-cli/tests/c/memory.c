/* What things cost in memory. Each case needs a job of its own, as memory that one freed would hide the next one's. */
#include "buffer.h"
#include <sys/resource.h>

/* A figure of /proc/self/smaps_rollup, in bytes. */
static long memory_figure(const char *name) {
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[256];
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, name, strlen(name))) continue;
        fclose(file);
        return 1024 * atol(line + strlen(name));
    }
    abort();
}

static long resident(void) { return memory_figure("Rss:"); }

static void check_cost(long bytes, long count, long limit) {
    DESCRIBE("%ld bytes each", bytes / count);
    CHECK(bytes <= count * limit);
}

/* Rank 1 holds many messages from rank 0, each with its own tag or all with one. */
static void hold_messages(int payload, int distinct_tags) {
    enum { MESSAGES = 100000 };
    char *bytes = calloc(payload, 1);
    MPI_Barrier(WORLD);
    long before = resident();
    MPI_Barrier(WORLD);
    if (me == 0) {
        EACH(i, MESSAGES) MPI_Send(bytes, payload, MPI_BYTE, 1, distinct_tags ? i + 1 : 1, WORLD);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    } else if (me == 1) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, IGNORE);
        check_cost(resident() - before, MESSAGES, payload + 100);
        EACH(i, MESSAGES) MPI_Recv(bytes, payload, MPI_BYTE, 0, MPI_ANY_TAG, WORLD, IGNORE);
    }
    free(bytes);
}

CASE(unexpected_words) { hold_messages(8, 1); }
CASE(unexpected_lines) { hold_messages(100, 0); }

CASE(communicators) {
    enum { COMMS = 100000 };
    static MPI_Comm comms[COMMS];
    long before = resident();
    EACH(i, COMMS) comms[i] = i % 2 ? GET(MPI_Comm, MPI_Comm_dup, WORLD) : split(WORLD, 0, me);
    check_cost(resident() - before, COMMS, 1024);
    for (int i = 0; i < COMMS; i += 997) CHECK_EQ(sum_over(comms[i], i), i * ranks);
    EACH(i, COMMS) MPI_Comm_free(&comms[i]);
}

CASE(regular_types) {
    long before = resident();
    MPI_Datatype row = GET(MPI_Datatype, MPI_Type_vector, 1 << 30, 1, 2, MPI_INT);
    MPI_Datatype plane = committed(GET(MPI_Datatype, MPI_Type_vector, 1 << 20, 3, 5, row));
    MPI_Datatype box = committed(GET(MPI_Datatype, MPI_Type_create_subarray, 3, INTS(90000, 90000, 90000),
                                     INTS(80000, 80000, 2), INTS(1, 1, 1), MPI_ORDER_C, MPI_DOUBLE));
    check_cost(resident() - before, 1, 1 << 20);
    CHECK_EQ(GET(MPI_Count, MPI_Type_size_c, plane), 3LL << 52);
    MPI_Type_free(&row);
    MPI_Type_free(&plane);
    MPI_Type_free(&box);
}

/* Scratch space of a block for each rank would show, on 17 ranks, as far more than this allows. */
CASE(reduction_scratch) {
    enum { VECTOR_BYTES = 4 * MEBI_INTS * sizeof(int) };
    struct buffer vector = filled_buffer(DENSE, VECTOR_BYTES / sizeof(int), 0);
    long before = resident();
    MPI_Allreduce(MPI_IN_PLACE, MESSAGE(vector), MPI_MAX, WORLD);
    MPI_Scan(MPI_IN_PLACE, MESSAGE(vector), MPI_MAX, WORLD);
    MPI_Reduce(me ? vector.memory : MPI_IN_PLACE, MESSAGE(vector), MPI_MAX, 0, WORLD);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    check_cost(1024 * usage.ru_maxrss - before, 1, 8 * VECTOR_BYTES);
    CHECK(received(&vector, vector.length, 0));
    free_buffer(&vector);
}

static void exchange_between_all_pairs(void) {
    int *in = malloc(ranks * sizeof *in);
    MPI_Request *requests = malloc(2 * ranks * sizeof *requests);
    EACH(i, ranks) MPI_Irecv(&in[i], 1, MPI_INT, i, i, WORLD, &requests[i]);
    EACH(i, ranks) MPI_Isend(&me, 1, MPI_INT, (me + i) % ranks, me, WORLD, &requests[ranks + i]);
    MPI_Waitall(2 * ranks, requests, MPI_STATUSES_IGNORE);
    EACH(i, ranks) CHECK_EQ(in[i], i);
    free(in);
    free(requests);
}

CASE(all_pairs) { exchange_between_all_pairs(); }

CASE(footprint) {
    EACH(i, 10) exchange_between_all_pairs();
    MPI_Barrier(WORLD);
    check_cost(1024L * sum_over(WORLD, memory_figure("Pss:") / 1024), ranks, 2 << 20);
}
