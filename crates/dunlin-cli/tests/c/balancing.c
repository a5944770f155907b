/* The functions of dunlin.h. */
#include "check.h"
#include <dunlin.h>
#include <math.h>
#include <sys/resource.h>

#define DOUBLES(...) ((double[]){__VA_ARGS__})

static const int SHARINGS[] = {DUNLIN_POOL_STEALING, DUNLIN_POOL_MASTER};

static MPI_Comm forgiving(void) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return comm;
}

static int says(int code, int class, const char *phrase) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    DESCRIBE("%.190s", text);
    return class_of(code) == class && strstr(text, phrase);
}

static int early_owners[4], early_code;
__attribute__((constructor)) static void before_init(void) {
    Dunlin_Assign(4, DOUBLES(6, 2, 3, 1), 2, DOUBLES(1, 3), early_owners);
    early_code = Dunlin_Assign(1, DOUBLES(NAN), 1, NULL, INTS(0));
}

CASE(plans) {
    CHECK_INTS(early_owners, 1, 1, 0, 1);
    CHECK(says(early_code, MPI_ERR_ARG, "Dunlin_Assign: cost[0] is NaN"));
    int counts[3], displs[3], order[7], owner[] = {0, 0, 0, 0};
    Dunlin_Reassign(4, DOUBLES(1, 3, 1, 1), 2, NULL, 0, owner);
    CHECK_INTS(owner, 0, 1, 0, 0);
    Dunlin_Split(7, NULL, 3, NULL, counts, displs);
    CHECK_INTS(counts, 3, 2, 2);
    Dunlin_Split(12, NULL, 3, DOUBLES(1, 2, 3), counts, displs);
    CHECK_INTS(displs, 0, 2, 6);
    Dunlin_Split(4, DOUBLES(1, 2, 3, 6), 2, NULL, counts, displs);
    CHECK_INTS(counts, 3, 1);
    MPI_Count large[2];
    MPI_Aint starts[2];
    Dunlin_Split_c(1LL << 40, NULL, 2, DOUBLES(1, 3), large, starts);
    CHECK(large[1] == 3LL << 38 && starts[1] == 1LL << 38);
    Dunlin_Split_cyclic(7, 2, 3, counts, displs, order);
    CHECK_INTS(order, 0, 1, 6, 2, 3, 4, 5);
    CHECK_INTS(displs, 0, 3, 5);
}

CASE(groups) {
    double speed[ranks], total = 0;
    Dunlin_Speeds(NULL, NULL, speed, WORLD);
    EACH(rank, ranks) total += speed[rank];
    CHECK(fabs(total - ranks) < 1e-9);

    int mine[3], count;
    MPI_Comm parent = forgiving(), group;
    Dunlin_Comm_split_by_cost(parent, 3, DOUBLES(1, 2, 4), mine, &count, &group);
    if (ranks == 7) CHECK(count == 1 && sum_over(group, 1) == 1 << mine[0]);
    CHECK_EQ(sum_over(WORLD, rank_in(group) == 0 ? count : 0), 3);
    CHECK_EQ(class_of(MPI_Send(NULL, 0, MPI_INT, 99, 0, group)), MPI_ERR_RANK);
    MPI_Comm_free(&group);
    MPI_Comm_free(&parent);
}

CASE(loops) {
    enum { N = 5000 };
    EACH(schedule, 4) {
        int runs[N] = {0}, more;
        MPI_Count first, end;
        Dunlin_Loop loop;
        Dunlin_Loop_start(-7, N - 7, schedule, WORLD, &loop);
        while (Dunlin_Loop_next(&loop, &first, &end, &more), more)
            while (first < end) runs[7 + first++]++;
        CHECK_EQ(loop, DUNLIN_LOOP_NULL);
        MPI_Allreduce(MPI_IN_PLACE, runs, N, MPI_INT, MPI_SUM, WORLD);
        EACH(i, N) CHECK_EQ(runs[i], 1);

        /* Only a cancel could end this one. */
        Dunlin_Loop_start(0, 1LL << 62, schedule, WORLD, &loop);
        while (loop != DUNLIN_LOOP_NULL) {
            Dunlin_Loop_next(&loop, &first, &end, &more);
            if (more && first == 0) Dunlin_Loop_cancel(&loop);
        }
    }
}

static int square(const void *task, void *result, Dunlin_Pool pool, void *failing) {
    int number = *(const int *)task;
    (void)pool;
    *(long double *)result = (long double)number * number;
    if (!failing || number != 40) return 0;
    *(int *)failing = me;
    return 9;
}

CASE(maps) {
    enum { N = 3000 };
    static int tasks[N];
    static long double results[N];
    EACH(i, N) tasks[i] = i;
    EACH(way, 2) {
        memset(results, 0, sizeof results);
        Dunlin_Map(square, NULL, me == last ? tasks : NULL, N, sizeof *tasks, me == last ? results : NULL,
                   sizeof *results, SHARINGS[way], last, WORLD);
        if (me == last) EACH(i, N) CHECK_EQ(results[i], i * i);

        int culprit = 0;
        char phrase[80];
        MPI_Comm comm = forgiving();
        int code = Dunlin_Map(square, &culprit, tasks, N, sizeof *tasks, results, sizeof *results, SHARINGS[way], 0, comm);
        snprintf(phrase, sizeof phrase, "Dunlin_Map: task 40 failed on rank %d: it returned 9", sum_over(WORLD, culprit));
        CHECK(says(code, MPI_ERR_OTHER, phrase));
        MPI_Comm_free(&comm);
    }
}

/* Node n of a binary tree makes nodes 2n and 2n + 1. */
static int branch(const void *task, void *result, Dunlin_Pool pool, void *nodes) {
    int node = *(const int *)task;
    if (*(int *)nodes < 10000) *(int *)result = node;
    if (2 * node < *(int *)nodes) Dunlin_Pool_add(pool, INTS(2 * node, 2 * node + 1), 2);
    return Dunlin_Pool_poll(pool);
}

CASE(trees) {
    int nodes = 4096, results[4096];
    EACH(way, 2) {
        Dunlin_Pool pool;
        Dunlin_Pool_create(branch, &nodes, sizeof(int), sizeof(int), SHARINGS[way], 0, WORLD, &pool);
        EACH(run, 2) {
            if (me == 0) Dunlin_Pool_add(pool, INTS(1), 1);
            CHECK_EQ(GET(MPI_Count, Dunlin_Pool_run, pool), nodes - 1);
            Dunlin_Pool_results(pool, results, nodes);
            if (me == 0) EACH(i, nodes - 1) CHECK_EQ(results[i], i + 1);
        }
        Dunlin_Pool_free(&pool);
        CHECK_EQ(pool, DUNLIN_POOL_NULL);
    }
}

CASE(migration) {
    enum { EACH_RANK = 30 };
    int room = EACH_RANK * ranks, count = me == 0 ? room : 0, newcount, arrived;
    int items[room], dest[room], sizes[room];
    double times[room];
    char text[4 * room], moved[4 * room], *end = text;
    EACH(i, count) {
        items[i] = i, times[i] = 0.25, sizes[i] = i % 4;
        EACH(byte, sizes[i]) *end++ = (char)i;
    }
    Dunlin_Rebalance(count, times, 1, 0, dest, &newcount, WORLD);
    CHECK_EQ(newcount, EACH_RANK);
    MPI_Count bytes;
    Dunlin_Migratev(text, count, sizes, dest, moved, sizeof moved, &bytes, WORLD);
    Dunlin_Migrate(MPI_IN_PLACE, count, sizeof(int), dest, items, room, &arrived, WORLD);
    CHECK_EQ(arrived, newcount);
    int sum = 0, place = 0;
    EACH(i, arrived) {
        sum += items[i];
        EACH(byte, items[i] % 4) CHECK_EQ(moved[place++], (char)items[i]);
    }
    CHECK_EQ(place, bytes);
    CHECK_EQ(sum_over(WORLD, sum), room * (room - 1) / 2);
}

struct tally {
    int size;
    long items, next[64];
};

static void count_in_order(const void *items, int count, int source, Dunlin_Aggregator aggregator, void *state) {
    struct tally *tally = state;
    (void)aggregator;
    EACH(i, count) EACH(byte, tally->size)
        CHECK_EQ(((const char *)items)[i * tally->size + byte], (char)(tally->next[source] + i + byte));
    tally->next[source] += count;
    tally->items += count;
}

CASE(items_of_any_size) {
    static char item[20000];
    EACH(kind, 11) {
        struct tally tally = {.size = INTS(1, 3, 4, 7, 8, 12, 16, 17, 32, 33, sizeof item)[kind]};
        int each = 200000 / (tally.size + 40);
        Dunlin_Aggregator aggregator;
        Dunlin_Aggregator_create(count_in_order, &tally, tally.size, WORLD, &aggregator);
        EACH(i, each) EACH(rank, ranks) {
            EACH(byte, tally.size) item[byte] = (char)(i + byte);
            Dunlin_Aggregator_push(aggregator, item, rank);
        }
        Dunlin_Aggregator_free(&aggregator);
        CHECK_EQ(tally.items, each * ranks);
    }
}

CASE(many_aggregators) {
    enum { COUNT = 70 };
    static struct tally tallies[COUNT];
    Dunlin_Aggregator aggregators[COUNT];
    EACH(k, COUNT) Dunlin_Aggregator_create(count_in_order, &tallies[k], tallies[k].size = 4, WORLD, &aggregators[k]);
    EACH(i, 3) EACH(k, COUNT) Dunlin_Aggregator_push(aggregators[k], (char[]){i, i + 1, i + 2, i + 3}, right);
    EACH(k, COUNT) Dunlin_Aggregator_free(&aggregators[k]);
    EACH(k, COUNT) CHECK_EQ(tallies[k].items, 3);
}

static long peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

typedef char Bulky[1024];

/* Each rank passes items on to the next, and the last is slow. */
static void relay(const void *items, int count, int source, Dunlin_Aggregator aggregator, void *total) {
    (void)source;
    if (me < last) EACH(i, count) Dunlin_Aggregator_push(aggregator, (const Bulky *)items + i, me + 1);
    else if (*(long *)total < 1000) usleep(10000);
    *(long *)total += count;
}

CASE(bounded_memory) {
    enum { ITEMS = 100000 };
    static Bulky item;
    long total = 0, before = peak_bytes();
    Dunlin_Aggregator aggregator;
    Dunlin_Aggregator_create(relay, &total, sizeof item, WORLD, &aggregator);
    if (me == 0) EACH(i, ITEMS) Dunlin_Aggregator_push(aggregator, item, 0);
    Dunlin_Aggregator_free(&aggregator);
    CHECK_EQ(total, ITEMS);
    DESCRIBE("%ld MB more", (peak_bytes() - before) >> 20);
    CHECK(peak_bytes() - before < ITEMS * (long)sizeof item / 4);
}

typedef char Node[16384];

/* An item starts with a node's height, and makes two children on ranks drawn from `state[0]`. `state[1]` counts leaves. */
static void divide(const void *items, int count, int source, Dunlin_Aggregator aggregator, void *state) {
    (void)source;
    EACH(i, count) {
        Node child = {((const Node *)items)[i][0] - 1};
        if (child[0] < 0) ((uint64_t *)state)[1]++;
        else EACH(twin, 2) Dunlin_Aggregator_push(aggregator, child, draw(state, ranks));
    }
}

CASE(bounded_memory_as_items_multiply) {
    enum { HEIGHT = 13 };
    uint64_t state[2] = {me, 0};
    long before = peak_bytes();
    Dunlin_Aggregator aggregator;
    Dunlin_Aggregator_create(divide, state, sizeof(Node), WORLD, &aggregator);
    if (me == 0) Dunlin_Aggregator_push(aggregator, (Node){HEIGHT}, 0);
    Dunlin_Aggregator_free(&aggregator);
    CHECK_EQ(sum_over(WORLD, (int)state[1]), 1 << HEIGHT);
    /* Level by level, one or two ranks would each hold more than this. */
    DESCRIBE("%ld MB more", (peak_bytes() - before) >> 20);
    CHECK(peak_bytes() - before < ((long)sizeof(Node) << HEIGHT) / 4);
}

static void flush_inside(const void *items, int count, int source, Dunlin_Aggregator aggregator, void *code) {
    (void)items, (void)count, (void)source;
    *(int *)code = Dunlin_Aggregator_free(&aggregator);
}

CASE(errors) {
    MPI_Comm comm = forgiving();
    int handle, code = 0, number = 0;
    CHECK(says(Dunlin_Loop_start(0, 9, me == last ? 8 : 0, comm, &handle), MPI_ERR_ARG, "schedule 8 is not"));
    CHECK(says(Dunlin_Pool_create(NULL, NULL, 4, 4, 0, 0, comm, &handle), MPI_ERR_ARG, "function is a null pointer"));
    CHECK(says(Dunlin_Pool_create(square, NULL, 4, 4, 0, -3, comm, &handle), MPI_ERR_ROOT, "root is -3"));
    CHECK(says(Dunlin_Map(square, NULL, NULL, 5, 4, NULL, 0, 0, 0, comm), MPI_ERR_ARG, "tasks is a null pointer"));
    CHECK(says(Dunlin_Migrate(&me, 1, 4, &last, &number, 0, &code, comm), MPI_ERR_TRUNCATE, "has room for 0 bytes"));
    if (ranks > 1)
        CHECK(says(Dunlin_Aggregator_create(flush_inside, NULL, me + 1, comm, &handle), MPI_ERR_NOT_SAME, "size"));

    Dunlin_Aggregator_create(flush_inside, &code, 4, comm, &handle);
    CHECK(says(Dunlin_Aggregator_push(handle, &me, -1), MPI_ERR_RANK, "the destination is -1"));
    CHECK(says(Dunlin_Aggregator_push(handle, NULL, 0), MPI_ERR_ARG, "item is a null pointer"));
    Dunlin_Aggregator_push(handle, &me, right);
    int stale = handle;
    Dunlin_Aggregator_free(&handle);
    CHECK(says(code, MPI_ERR_OTHER, "own handler cannot call this"));

    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    CHECK(says(Dunlin_Aggregator_push(stale, &me, 0), MPI_ERR_ARG, "that has been freed"));
    CHECK(says(Dunlin_Aggregator_push(handle, &me, 0), MPI_ERR_ARG, "the null handle"));
    CHECK(says(Dunlin_Aggregator_flush(stale), MPI_ERR_ARG, "that has been freed"));
    CHECK(says(Dunlin_Pool_poll(stale), MPI_ERR_ARG, "is not a Dunlin_Pool"));
    CHECK(says(Dunlin_Speeds(NULL, NULL, NULL, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL"));
    CHECK(says(Dunlin_Assign(1, DOUBLES(1), 2, DOUBLES(0, 0), &number), MPI_ERR_ARG, "none of the 2 ranks"));
    CHECK(says(Dunlin_Split_cyclic(4, 0, 1, &number, &number, NULL), MPI_ERR_ARG, "block is 0"));
    MPI_Comm_free(&comm);
}
