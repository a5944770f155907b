/* Empty tasks and 8-byte items a second: through dunlin.h if BALANCED is defined, and otherwise as plain MPI would.
 *
 *   mpiexec -n P rates CASE...
 *
 * Prints "CASE millions-a-second" for each batch, or "CASE wrong". In `stream` each even rank sends to the next, and in
 * `exchange` every rank does. */
#ifdef BALANCED
#include <dunlin.h>
#endif
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define EACH(i, count) for (long i = 0; i < (count); i++)
enum { WINDOW = 64, BATCHES = 3, MOST_TASKS = 1 << 20 };
static const double BATCH_SECONDS = 0.03;

static int me, ranks;
static long tasks[MOST_TASKS], results[MOST_TASKS];

#ifdef BALANCED
static int echo(const void *task, void *result, Dunlin_Pool pool, void *state) {
    (void)pool, (void)state;
    *(long *)result = *(const long *)task;
    return 0;
}

static void map(long count, int has_master) {
    int flags = has_master ? DUNLIN_POOL_MASTER : DUNLIN_POOL_STEALING;
    Dunlin_Map(echo, NULL, tasks, count, sizeof(long), results, sizeof(long), flags, 0, WORLD);
}

static void add_up(const void *items, int count, int source, Dunlin_Aggregator aggregator, void *sum) {
    (void)source, (void)aggregator;
    long part = 0;
    EACH(i, count) part += ((const long *)items)[i];
    *(long *)sum += part;
}

static long pass_items(long count, int to, int from) {
    long sum = 0;
    Dunlin_Aggregator aggregator;
    (void)from;
    Dunlin_Aggregator_create(add_up, &sum, sizeof(long), WORLD, &aggregator);
    if (to != MPI_PROC_NULL) EACH(i, count) Dunlin_Aggregator_push(aggregator, &i, to);
    Dunlin_Aggregator_free(&aggregator);
    return sum;
}
#else
/* The master hands out a task at a time. A result has its task's number, and tag 1 says that none is left. */
static void map(long count, int has_master) {
    long message, next = 0;
    MPI_Status status;
    (void)has_master;
    while (me != 0) {
        MPI_Recv(&message, 1, MPI_LONG, 0, MPI_ANY_TAG, WORLD, &status);
        if (status.MPI_TAG == 1) return;
        MPI_Send(&message, 1, MPI_LONG, 0, 0, WORLD);
    }
    for (int worker = 1; worker < ranks; worker++) MPI_Send(tasks + next++, 1, MPI_LONG, worker, 0, WORLD);
    EACH(done, count) {
        MPI_Recv(&message, 1, MPI_LONG, MPI_ANY_SOURCE, 0, WORLD, &status);
        results[message] = message;
        if (next < count) MPI_Send(tasks + next++, 1, MPI_LONG, status.MPI_SOURCE, 0, WORLD);
        else MPI_Send(NULL, 0, MPI_LONG, status.MPI_SOURCE, 1, WORLD);
    }
}

static long pass_items(long count, int to, int from) {
    long sum = 0, out[WINDOW], in[WINDOW] = {0};
    MPI_Request requests[2 * WINDOW];
    EACH(round, count / WINDOW) {
        int started = 0;
        if (from != MPI_PROC_NULL) EACH(i, WINDOW) MPI_Irecv(in + i, 1, MPI_LONG, from, 0, WORLD, requests + started++);
        EACH(i, WINDOW) out[i] = round * WINDOW + i;
        if (to != MPI_PROC_NULL) EACH(i, WINDOW) MPI_Isend(out + i, 1, MPI_LONG, to, 0, WORLD, requests + started++);
        MPI_Waitall(started, requests, MPI_STATUSES_IGNORE);
        EACH(i, WINDOW) sum += in[i];
    }
    return sum;
}
#endif

/* Returns how many things all ranks got through, or 0 if one was wrong. */
static long run(const char *name, long count) {
    long mine = 0, all;
    if (!strcmp(name, "stream") || !strcmp(name, "exchange")) {
        int to = (me + 1) % ranks, from = (me + ranks - 1) % ranks;
        if (!strcmp(name, "stream")) *(me % 2 ? &to : &from) = MPI_PROC_NULL;
        mine = pass_items(count, to, from) == count * (count - 1) / 2 ? count : 0;
    } else {
        if (me == 0) memset(results, 0, count * sizeof *results);
        map(count, !strcmp(name, "master"));
        mine = me == 0 && !memcmp(tasks, results, count * sizeof *results) ? count : 0;
    }
    MPI_Allreduce(&mine, &all, 1, MPI_LONG, MPI_SUM, WORLD);
    return all;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &me);
    MPI_Comm_size(WORLD, &ranks);
    if (ranks % 2) MPI_Abort(WORLD, 2);
    if (me == 0) EACH(i, MOST_TASKS) tasks[i] = i;
    for (char **name = argv + 1; *name; name++) {
        long count = WINDOW * ranks, most = strstr("stream exchange", *name) ? 1L << 30 : MOST_TASKS / 2;
        for (int batch = 0; batch < BATCHES;) {
            MPI_Barrier(WORLD);
            double seconds = -MPI_Wtime();
            long done = run(*name, count);
            seconds += MPI_Wtime();
            MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, WORLD);
            if (done && !batch && seconds < BATCH_SECONDS && count <= most) count *= 2;
            else if (batch++, me == 0) done ? printf("%s %g\n", *name, done / seconds / 1e6) : printf("%s wrong\n", *name);
        }
    }
    MPI_Finalize();
    return 0;
}
