/* soak SECONDS SEED THREADS: a random mix of operations that check their own results, while each rank is stopped and
 * resumed at random. All ranks draw the same numbers, so each knows what the others do. */
#include <dirent.h>
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define EACH(i, count) for (int i = 0; i < (int)(count); i++)
#define WORD MPI_UINT32_T
#define NO_INFO MPI_INFO_NULL

enum { COMMS = 4, MESSAGES = 48, MAX_THREADS = 8, QUARTERS = 4 };
/* Caches fill up slowly, and the network's buffers come and go. */
static const long HEAP_SLACK = 2 << 20, FILE_SLACK = 12;

/* One thread's run. `rank`, `size` and `comm` are those of the current operation. */
struct run {
    MPI_Comm whole, comms[COMMS], comm;
    /* All ranks draw alike from the first, but only the members of `comm` from the second. */
    uint64_t shared, state;
    uint32_t salt;
    long round;
    int rank, size;
    const char *doing;
};

static char *program;

static int draw(uint64_t *state, int limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int)((*state >> 33) % limit);
}

/* Every order of magnitude up to 2^bits is as likely. */
static int draw_count(struct run *run, int bits) { return draw(&run->state, 2 << draw(&run->state, bits)); }

static uint32_t word(struct run *run, int source, int index) {
    return (run->salt + source * 0x9e3779b9u) ^ (index * 0x85ebca6bu);
}

static uint32_t *words(struct run *run, int source, int count, int stride) {
    uint32_t *buffer = calloc((size_t)count * stride + 1, sizeof *buffer);
    if (source >= 0) EACH(i, count) buffer[i * stride] = word(run, source, i);
    return buffer;
}

static void expect(struct run *run, long got, long wanted, int index) {
    if (got == wanted) return;
    fprintf(stderr, "round %ld, %s on rank %d of %d: item %d is %ld, not %ld\n", run->round, run->doing, run->rank,
            run->size, index, got, wanted);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void expect_words(struct run *run, uint32_t *buffer, int source, int count, int stride) {
    EACH(i, count * stride) expect(run, buffer[i], i % stride ? 0 : word(run, source, i / stride), i);
}

static MPI_Datatype spaced(int stride) {
    MPI_Datatype type;
    MPI_Type_create_resized(WORD, 0, stride * sizeof(uint32_t), &type);
    MPI_Type_commit(&type);
    return type;
}

static void finish(struct run *run, MPI_Request *requests, int count) {
    int way = draw(&run->state, 3), done = 0, index = 0;
    if (way == 0) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (way == 1) while (!done) MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
    if (way == 2) while (index != MPI_UNDEFINED) MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
}

/* Receives are posted before the sends, after them in reverse, or after a probe. Each message has its own tag. */
static void messages(struct run *run) {
    struct { int from, to, count, strides[2], when, wild, synchronous; uint32_t *out, *in; } all[MESSAGES], *m;
    MPI_Request requests[2 * MESSAGES];
    MPI_Datatype types[] = {MPI_DATATYPE_NULL, WORD, spaced(2)};
    int count = 1 + draw(&run->state, MESSAGES), posted = 0;
    EACH(tag, count) {
        m = &all[tag];
        m->from = draw(&run->state, run->size), m->to = draw(&run->state, run->size), m->count = draw_count(run, 18);
        EACH(side, 2) m->strides[side] = 1 + !draw(&run->state, 4);
        m->when = draw(&run->state, 3), m->wild = draw(&run->state, 2), m->synchronous = !draw(&run->state, 4);
        m->out = m->from == run->rank ? words(run, tag, m->count, m->strides[0]) : NULL;
        m->in = m->to == run->rank ? words(run, -1, m->count, m->strides[1]) : NULL;
    }
    EACH(when, 3) {
        EACH(i, count) {
            int tag = when == 1 ? count - 1 - i : i;
            m = &all[tag];
            if (!m->in || m->when != when) continue;
            MPI_Message probed;
            int source = m->wild ? MPI_ANY_SOURCE : m->from;
            if (when < 2) MPI_Irecv(m->in, m->count, types[m->strides[1]], source, tag, run->comm, &requests[posted++]);
            if (when == 2) MPI_Mprobe(source, tag, run->comm, &probed, MPI_STATUS_IGNORE);
            if (when == 2) MPI_Mrecv(m->in, m->count, types[m->strides[1]], &probed, MPI_STATUS_IGNORE);
        }
        EACH(tag, when ? 0 : count) {
            m = &all[tag];
            if (!m->out) continue;
            (m->synchronous ? MPI_Issend : MPI_Isend)(m->out, m->count, types[m->strides[0]], m->to, tag, run->comm,
                                                      &requests[posted++]);
        }
    }
    finish(run, requests, posted);
    EACH(tag, count) {
        m = &all[tag];
        if (m->in) expect_words(run, m->in, tag, m->count, m->strides[1]);
        free(m->in), free(m->out);
    }
    MPI_Type_free(&types[2]);
    /* A wildcard must not meet a later round's message. */
    MPI_Barrier(run->comm);
}

/* Messages with one tag, of all lengths, must not overtake each other. */
static void stream(struct run *run) {
    int from = draw(&run->state, run->size), to = (from + 1) % run->size, bits = 1 + draw(&run->state, 17);
    EACH(i, from == to ? 0 : 2000 >> bits / 3) {
        int count = draw_count(run, bits), got;
        uint32_t *buffer = words(run, run->rank == from ? i : -1, run->rank == from || run->rank == to ? count : 0, 1);
        MPI_Status status;
        if (run->rank == from) MPI_Send(buffer, count, WORD, to, MESSAGES, run->comm);
        if (run->rank == to) {
            MPI_Recv(buffer, count, WORD, from, MESSAGES, run->comm, &status), MPI_Get_count(&status, WORD, &got);
            expect(run, got, count, -1), expect_words(run, buffer, i, count, 1);
        }
        free(buffer);
    }
}

static void partitions(struct run *run) {
    int parts = 1 + draw(&run->state, 9), each = draw_count(run, 14), left = (run->rank + run->size - 1) % run->size;
    uint32_t *out = words(run, run->rank, parts * each, 1), *in = words(run, -1, parts * each, 1);
    MPI_Request requests[2];
    MPI_Psend_init(out, parts, each, WORD, (run->rank + 1) % run->size, 99, run->comm, NO_INFO, &requests[0]);
    MPI_Precv_init(in, parts, each, WORD, left, 99, run->comm, NO_INFO, &requests[1]);
    MPI_Startall(2, requests);
    EACH(part, parts) MPI_Pready(parts - 1 - part, requests[0]);
    finish(run, requests, 2);
    expect_words(run, in, left, parts * each, 1);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]), free(out), free(in);
}

/* Calls a collective in its blocking, nonblocking or persistent form. */
#define ANY_FORM(run, Name, Iname, ...)                                                                                \
    do {                                                                                                               \
        MPI_Request request = MPI_REQUEST_NULL;                                                                        \
        int form = draw(&run->state, 3);                                                                               \
        if (form == 0) MPI_##Name(__VA_ARGS__, run->comm);                                                             \
        if (form == 1) MPI_##Iname(__VA_ARGS__, run->comm, &request);                                                  \
        if (form == 2) MPI_##Name##_init(__VA_ARGS__, run->comm, NO_INFO, &request), MPI_Start(&request);              \
        finish(run, &request, 1);                                                                                      \
        if (form == 2) MPI_Request_free(&request);                                                                     \
    } while (0)

static void reduction(struct run *run) {
    int count = draw_count(run, 18), kind = draw(&run->state, 3), root = draw(&run->state, run->size);
    uint32_t *out = words(run, run->rank, count, 1), *in = words(run, -1, count, 1);
    if (kind == 0) ANY_FORM(run, Allreduce, Iallreduce, out, in, count, WORD, MPI_SUM);
    if (kind == 1) ANY_FORM(run, Scan, Iscan, out, in, count, WORD, MPI_SUM);
    if (kind == 2) ANY_FORM(run, Reduce, Ireduce, out, in, count, WORD, MPI_SUM, root);
    EACH(i, kind == 2 && run->rank != root ? 0 : count) {
        uint32_t sum = 0;
        EACH(rank, kind == 1 ? run->rank + 1 : run->size) sum += word(run, rank, i);
        expect(run, in[i], sum, i);
    }
    free(out), free(in);
}

static void broadcast(struct run *run) {
    int count = draw_count(run, 19), root = draw(&run->state, run->size);
    int stride = 1 + (run->rank + draw(&run->state, 4)) % 4 / 3;
    uint32_t *buffer = words(run, run->rank == root ? root : -1, count, stride);
    MPI_Datatype type = spaced(stride);
    ANY_FORM(run, Bcast, Ibcast, buffer, count, type, root);
    expect_words(run, buffer, root, count, stride);
    MPI_Type_free(&type), free(buffer);
}

static void exchange(struct run *run) {
    int count = draw_count(run, 16), gathers = draw(&run->state, 2);
    uint32_t *out = words(run, run->rank, count * run->size, 1), *in = words(run, -1, count * run->size, 1);
    if (gathers) ANY_FORM(run, Allgather, Iallgather, out, count, WORD, in, count, WORD);
    else ANY_FORM(run, Alltoall, Ialltoall, out, count, WORD, in, count, WORD);
    int first = gathers ? 0 : run->rank * count;
    EACH(i, count * run->size) expect(run, in[i], word(run, i / count, first + i % count), i);
    free(out), free(in);
}

static void window(struct run *run) {
    int count = draw_count(run, 17), allocates = draw(&run->state, 2), right = (run->rank + 1) % run->size;
    uint32_t *out = words(run, run->rank, count, 1), *own = words(run, -1, count, 1), *base = own, one = 1, before;
    MPI_Aint bytes = (count + 1) * sizeof *base;
    MPI_Win win;
    if (allocates) MPI_Win_allocate(bytes, sizeof *base, NO_INFO, run->comm, &base, &win);
    else MPI_Win_create(base, bytes, sizeof *base, NO_INFO, run->comm, &win);
    base[count] = 0;
    MPI_Win_fence(0, win);
    MPI_Put(out, count, WORD, right, 0, count, WORD, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    expect_words(run, base, (run->rank + run->size - 1) % run->size, count, 1);
    EACH(target, run->size) {
        MPI_Win_lock(draw(&run->state, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Fetch_and_op(&one, &before, WORD, target, count, MPI_SUM, win);
        if (target == right) MPI_Get(out, count, WORD, target, 0, count, WORD, win);
        MPI_Win_unlock(target, win);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    expect(run, base[count], run->size, count), expect_words(run, out, run->rank, count, 1);
    MPI_Win_free(&win), free(out), free(own);
}

/* The ranks' words interleave in the file, and each rank reads back its neighbour's. */
static void file(struct run *run) {
    int count = draw_count(run, 14), right = (run->rank + 1) % run->size;
    uint32_t *out = words(run, run->rank, count, 1), *in = words(run, -1, count, 1);
    char name[64];
    MPI_File handle;
    MPI_Datatype type = spaced(run->size);
    sprintf(name, "soak-%d-%x", getpid(), run->salt);
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, run->comm);
    MPI_File_open(run->comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, NO_INFO, &handle);
    MPI_File_set_view(handle, run->rank * sizeof *out, WORD, type, "native", NO_INFO);
    MPI_File_write_all(handle, out, count, WORD, MPI_STATUS_IGNORE);
    MPI_File_sync(handle), MPI_Barrier(run->comm), MPI_File_sync(handle);
    MPI_File_set_view(handle, right * sizeof *out, WORD, type, "native", NO_INFO);
    MPI_File_read_all(handle, in, count, WORD, MPI_STATUS_IGNORE);
    expect_words(run, in, right, count, 1);
    MPI_File_close(&handle), MPI_Type_free(&type), free(out), free(in);
}

static void operate(struct run *run, MPI_Comm comm, int may_spawn);

/* Parents and children go on from the same numbers, in one communicator. */
static void operate_with_other_job(struct run *run, MPI_Comm inter, int is_child) {
    MPI_Comm all;
    MPI_Intercomm_merge(inter, is_child, &all);
    MPI_Bcast(&run->state, 1, MPI_UINT64_T, 0, all);
    EACH(i, 8) operate(run, all, 0);
    MPI_Comm_free(&all), MPI_Comm_disconnect(&inter);
}

static void spawn(struct run *run) {
    MPI_Comm inter;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1 + draw(&run->state, 2), NO_INFO, 0, run->comm, &inter, MPI_ERRCODES_IGNORE);
    operate_with_other_job(run, inter, 0);
}

static void operate(struct run *run, MPI_Comm comm, int may_spawn) {
#define ROW(function, weight) {function, #function, weight}
    static const struct { void (*work)(struct run *); const char *name; int weight; } table[] = {
        ROW(messages, 25), ROW(stream, 10), ROW(partitions, 5), ROW(reduction, 20), ROW(broadcast, 12),
        ROW(exchange, 15), ROW(window, 10), ROW(file, 2),       ROW(spawn, 1),
    };
    int row = 0;
    for (int left = draw(&run->state, 99 + may_spawn); left >= table[row].weight;) left -= table[row++].weight;
    MPI_Comm_rank(comm, &run->rank), MPI_Comm_size(comm, &run->size);
    run->comm = comm, run->doing = table[row].name, run->salt = draw(&run->state, INT32_MAX);
    table[row].work(run);
}

/* The most in use in each quarter of the run's first half, and the least in each of its second. */
static long heap[QUARTERS], files[QUARTERS];

static void measure(int quarter) {
    struct mallinfo2 info = mallinfo2();
    long now[] = {info.uordblks + info.hblkhd, 0}, *kept[] = {&heap[quarter], &files[quarter]};
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) now[1]++;
    closedir(folder);
    EACH(i, 2) if (!*kept[i] || (quarter < 2) == (now[i] > *kept[i])) *kept[i] = now[i];
}

static struct run runs[MAX_THREADS];

/* Replaces one communicator, and does some operations. */
static void *go(void *argument) {
    struct run *run = argument;
    MPI_Comm *renewed = &run->comms[draw(&run->shared, COMMS)];
    int colors = 1 + draw(&run->shared, 2), shift = draw(&run->shared, 7), me;
    MPI_Comm_rank(run->whole, &me);
    MPI_Comm_free(renewed), MPI_Comm_split(run->whole, me % colors, (me * 3 + shift) % 7, renewed);
    EACH(i, 16) {
        run->state = draw(&run->shared, INT32_MAX), run->round++;
        operate(run, run->comms[draw(&run->shared, COMMS)], 1);
    }
    return NULL;
}

/* A child of this rank stops it for up to 50 ms, a few times a second, and ends with it. */
static void start_pausing(void) {
    pid_t rank = getpid();
    if (fork()) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (uint64_t state = rank; usleep(draw(&state, 400000)), getppid() == rank;)
        kill(rank, SIGSTOP), usleep(draw(&state, 50000)), kill(rank, SIGCONT);
    _exit(0);
}

int main(int argc, char **argv) {
    int threads = argc > 3 ? atoi(argv[3]) : 1, provided, me;
    MPI_Comm parent;
    pthread_t ids[MAX_THREADS];
    program = argv[0];
    start_pausing();
    MPI_Init_thread(&argc, &argv, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) return operate_with_other_job(runs, parent, 1), MPI_Finalize();
    if (argc < 4 || threads < 1 || threads > MAX_THREADS) MPI_Abort(MPI_COMM_WORLD, 2);

    EACH(i, threads) {
        runs[i].shared = strtoull(argv[2], NULL, 10) * MAX_THREADS + i;
        MPI_Comm_dup(MPI_COMM_WORLD, &runs[i].whole);
        EACH(comm, COMMS) MPI_Comm_dup(MPI_COMM_WORLD, &runs[i].comms[comm]);
    }
    double seconds = atof(argv[1]), start = MPI_Wtime();
    for (int quarter = 0; quarter < QUARTERS;) {
        EACH(i, threads - 1) pthread_create(&ids[i], NULL, go, &runs[i + 1]);
        go(runs);
        EACH(i, threads - 1) pthread_join(ids[i], NULL);
        MPI_Barrier(MPI_COMM_WORLD), measure(quarter);
        quarter += MPI_Wtime() - start > seconds * (quarter + 1) / QUARTERS;
        MPI_Bcast(&quarter, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    long growth[] = {heap[3] - heap[1], files[3] - files[1]}, rounds = threads * runs[0].round;
    MPI_Allreduce(MPI_IN_PLACE, growth, 2, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    if (me == 0) printf("%ld operations; growth of %ld KiB and %ld files\n", rounds, growth[0] / 1024, growth[1]);
    MPI_Finalize();
    return growth[0] > HEAP_SLACK || growth[1] > FILE_SLACK;
}
