/* Times MPI operations through the standard C interface, so one source serves every library.
 *
 *   mpiexec -n P bench [--threads] CASE:N ...
 *
 * Prints "CASE:N microseconds line" for each batch: the slowest rank's mean time per operation, and the nanoseconds
 * that a cache line then took between the ranks (0 unless P is 2 and LINE_FILE names a file of a page). N is the bytes
 * per message unless a case says otherwise. Every case checks its result afterwards; a wrong one prints "CASE:N wrong".
 * A one-sided case uses MPI_Win_allocate, or with "own_" before its name, MPI_Win_create on the program's memory. */
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define EACH(i, count) for (long i = 0; i < (count); i++)
enum { WINDOW = 64, BATCHES = 5 };
static const double BATCH_SECONDS = 0.008;

static int me, ranks, peer, left, right, root;
static long n, words; /* the case's N, and N in doubles */
static double *out, *in;
static MPI_Request *requests;
static MPI_Datatype shape, landing;
static MPI_Comm grid;
static int *counts, *offsets;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}
static double value(int rank, long i) { return rank * 1000 + i % 997; }
static double total(int upto, long i) { return 500.0 * upto * (upto - 1) + (double)upto * (i % 997); }
static void buffers(long doubles) {
    out = malloc(doubles * sizeof *out);
    in = malloc(doubles * sizeof *in);
    EACH(i, doubles) out[i] = value(me, i), in[i] = -1;
}
static int holds(const double *got, int rank, long first, long count) {
    EACH(i, count) if (got[i] != value(rank, first + i)) return 0;
    return 1;
}
static int sums(int upto, long first) {
    EACH(i, words) if (in[i] != total(upto, first + i)) return 0;
    return 1;
}
static void one_block(void) { buffers(words); }
static void block_per_rank(void) { buffers(words * (ranks + 2)); }
static void block_per_slot(void) { buffers(words * WINDOW); }
static int from_peer(void) { return holds(in, peer, 0, words); }
static int from_left(void) { return holds(in, left, 0, words); }

/* Point to point, between the two ranks of each pair. */
#define BOUNCE(send, receive) do { if (me % 2) { receive; send; } else { send; receive; } } while (0)
#define SEND MPI_Send(out, words, MPI_DOUBLE, peer, 0, WORLD)
#define RECEIVE MPI_Recv(in, words, MPI_DOUBLE, peer, 0, WORLD, IGNORE)
static void pingpong(void) { BOUNCE(SEND, RECEIVE); }
static void ssend(void) { BOUNCE(MPI_Ssend(out, words, MPI_DOUBLE, peer, 0, WORLD), RECEIVE); }
static void receive_probed(void) {
    MPI_Status status;
    int count;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    MPI_Recv(in, count, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG, WORLD, IGNORE);
}
static void probe(void) { BOUNCE(SEND, receive_probed()); }
/* As real programs do: every cache line is written before it is sent and read after it arrives. */
static void produce(void) { for (long i = 0; i < words; i += 8) ((volatile double *)out)[i] = out[i]; }
static void consume(void) { for (long i = 0; i < words; i += 8) (void)((volatile double *)in)[i]; }
static void fresh(void) { BOUNCE((produce(), SEND), (RECEIVE, consume())); }
static void stream(void) {
    EACH(k, WINDOW) {
        if (me % 2) MPI_Irecv(in + k * words, words, MPI_DOUBLE, peer, 0, WORLD, requests + k);
        else MPI_Isend(out + k * words, words, MPI_DOUBLE, peer, 0, WORLD, requests + k);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (me % 2) MPI_Send(NULL, 0, MPI_BYTE, peer, 1, WORLD);
    else MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, WORLD, IGNORE);
}
static int streamed(void) { return me % 2 == 0 || holds(in, peer, 0, words * WINDOW); }
static void shift(void) {
    MPI_Sendrecv(out, words, MPI_DOUBLE, right, 0, in, words, MPI_DOUBLE, left, 0, WORLD, IGNORE);
}
static void potato(void) {
    if (me) MPI_Recv(in, words, MPI_DOUBLE, left, 0, WORLD, IGNORE);
    MPI_Send(out, words, MPI_DOUBLE, right, 0, WORLD);
    if (!me) MPI_Recv(in, words, MPI_DOUBLE, left, 0, WORLD, IGNORE);
}
/* N messages with distinct tags, matched in the reverse of the order they queue in. */
static void n_doubles(void) { buffers(n); }
static void posted(void) {
    EACH(k, n) MPI_Irecv(in + k, 1, MPI_DOUBLE, peer, k, WORLD, requests + k);
    MPI_Barrier(WORLD);
    EACH(k, n) MPI_Send(out + n - 1 - k, 1, MPI_DOUBLE, peer, n - 1 - k, WORLD);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}
static void unexpected(void) {
    EACH(k, n) MPI_Isend(out + k, 1, MPI_DOUBLE, peer, k, WORLD, requests + k);
    EACH(k, n) MPI_Recv(in + n - 1 - k, 1, MPI_DOUBLE, peer, n - 1 - k, WORLD, IGNORE);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}
static int all_tags(void) { return holds(in, peer, 0, n); }

/* Derived datatypes, bounced between a pair. N is the edge of the array or the number of items. */
static void shaped(void) {
    BOUNCE(MPI_Send(out, 1, shape, peer, 0, WORLD), MPI_Recv(in, 1, landing, peer, 0, WORLD, IGNORE));
}
static void commit(void) { MPI_Type_commit(&shape), MPI_Type_dup(shape, &landing); }
static void column(void) { buffers(n * n), MPI_Type_vector(n, 1, n, MPI_DOUBLE, &shape), commit(); }
static int every_nth(long count) {
    EACH(i, count) if (in[i * n] != value(peer, i * n) || in[i * n + 1] != -1) return 0;
    return 1;
}
static int column_arrived(void) { return every_nth(n); }
static void face(void) {
    int size[] = {n, n, n}, part[] = {n, n, 1}, start[] = {0, 0, 0};
    buffers(n * n * n);
    MPI_Type_create_subarray(3, size, part, start, MPI_ORDER_C, MPI_DOUBLE, &shape);
    commit();
}
static int face_arrived(void) { return every_nth(n * n); }
static void transpose(void) {
    MPI_Datatype line;
    buffers(n * n);
    MPI_Type_vector(n, 1, n, MPI_DOUBLE, &line);
    MPI_Type_create_hvector(n, 1, sizeof(double), line, &shape);
    MPI_Type_contiguous(n * n, MPI_DOUBLE, &landing);
    MPI_Type_commit(&shape), MPI_Type_commit(&landing), MPI_Type_free(&line);
}
static int transposed(void) {
    EACH(i, n) EACH(j, n) if (in[i * n + j] != value(peer, j * n + i)) return 0;
    return 1;
}
static void particles(void) { /* of each 64-byte record: three doubles, and two ints further on */
    MPI_Datatype fields, record;
    buffers(n * 8);
    MPI_Type_create_struct(2, (int[]){3, 2}, (MPI_Aint[]){0, 48}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, 64, &record);
    MPI_Type_contiguous(n, record, &shape);
    commit(), MPI_Type_free(&fields), MPI_Type_free(&record);
}
static int particles_arrived(void) {
    EACH(i, n * 8) if (in[i] != (i % 8 < 3 || i % 8 == 6 ? value(peer, i) : -1)) return 0;
    return 1;
}
static void scattered(void) {
    unsigned state = 1;
    int at = 0;
    buffers(n * 8);
    EACH(i, n) {
        state = state * 1664525 + 1013904223;
        counts[i] = 1 + (state >> 20) % 3, offsets[i] = at;
        at += counts[i] + 1 + (state >> 26) % 4;
    }
    MPI_Type_indexed(n, counts, offsets, MPI_DOUBLE, &shape);
    commit();
}
static int scattered_arrived(void) {
    EACH(i, n) if (!holds(in + offsets[i], peer, offsets[i], counts[i]) || in[offsets[i] + counts[i]] != -1) return 0;
    return 1;
}

/* Collectives. N is the bytes per rank. The root moves on each call, so calls cannot just queue up. */
static int next_root(void) { return root = (root + 1) % ranks; }
static void barrier(void) { MPI_Barrier(WORLD); }
static int barrier_holds(void) { /* nobody leaves before the last one, who is late, arrives */
    if (me == ranks - 1) nanosleep(&(struct timespec){0, 2000000}, NULL);
    double arrived = now(), last;
    MPI_Barrier(WORLD);
    double gone = now();
    MPI_Allreduce(&arrived, &last, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return gone >= last;
}
static void bcast(void) { next_root(), MPI_Bcast(me == root ? out : in, words, MPI_DOUBLE, root, WORLD); }
static int from_root(void) { return me == root || holds(in, root, 0, words); }
static void reduce(void) { MPI_Reduce(out, in, words, MPI_DOUBLE, MPI_SUM, next_root(), WORLD); }
static int reduced(void) { return me != root || sums(ranks, 0); }
static void allreduce(void) { MPI_Allreduce(out, in, words, MPI_DOUBLE, MPI_SUM, WORLD); }
static void iallreduce(void) {
    MPI_Iallreduce(out, in, words, MPI_DOUBLE, MPI_SUM, WORLD, requests), MPI_Wait(requests, IGNORE);
}
static int all_reduced(void) { return sums(ranks, 0); }
static void scan(void) { MPI_Scan(out, in, words, MPI_DOUBLE, MPI_SUM, WORLD), MPI_Barrier(WORLD); }
static int scanned(void) { return sums(me + 1, 0); }
static void reduce_scatter(void) { MPI_Reduce_scatter_block(out, in, words, MPI_DOUBLE, MPI_SUM, WORLD); }
static int reduce_scattered(void) { return sums(ranks, me * words); }
static void gather(void) { MPI_Gather(out, words, MPI_DOUBLE, in, words, MPI_DOUBLE, next_root(), WORLD); }
static void allgather(void) { MPI_Allgather(out, words, MPI_DOUBLE, in, words, MPI_DOUBLE, WORLD); }
static int from_everyone(long first) {
    EACH(r, ranks) if (!holds(in + r * words, r, first, words)) return 0;
    return 1;
}
static int all_gathered(void) { return from_everyone(0); }
static int gathered(void) { return me != root || all_gathered(); }
static void scatter(void) { MPI_Scatter(out, words, MPI_DOUBLE, in, words, MPI_DOUBLE, next_root(), WORLD); }
static int my_share(void) { return holds(in, root, me * words, words); }
static void alltoall(void) { MPI_Alltoall(out, words, MPI_DOUBLE, in, words, MPI_DOUBLE, WORLD); }
static int exchanged(void) { return from_everyone(me * words); }
static void counted_blocks(void) {
    block_per_rank();
    EACH(r, ranks) counts[r] = words, offsets[r] = r * words;
}
static void alltoallv(void) {
    MPI_Alltoallv(out, counts, offsets, MPI_DOUBLE, in, counts, offsets, MPI_DOUBLE, WORLD);
}
static void ring_grid(void) { block_per_rank(), MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &grid); }
static void neighbors(void) { MPI_Neighbor_allgather(out, words, MPI_DOUBLE, in, words, MPI_DOUBLE, grid); }
static int from_neighbors(void) { return from_left() && holds(in + words, right, 0, words); }
static void split(void) {
    MPI_Comm half;
    MPI_Comm_split(WORLD, me % 2, -me, &half), MPI_Comm_rank(half, counts), MPI_Comm_free(&half);
}
static int split_reversed(void) { return counts[0] == (ranks - 1 - me) / 2; }

/* One-sided, with every rank accessing its right neighbour. A window has WINDOW blocks if `spread`, and else one. */
static MPI_Win window;
static MPI_Group origins, targets;
static double *exposed;
static long updates;
static int is_private, is_locked;
static void open_window(int spread) {
    long cells = words * (spread ? WINDOW : 1), bytes = cells * sizeof(double);
    MPI_Group all;
    buffers(cells), updates = 0, is_locked = 0;
    if (is_private) MPI_Win_create(exposed = malloc(bytes), bytes, sizeof(double), MPI_INFO_NULL, WORLD, &window);
    else MPI_Win_allocate(bytes, sizeof(double), MPI_INFO_NULL, WORLD, &exposed, &window);
    EACH(i, cells) exposed[i] = value(me, i);
    MPI_Comm_group(WORLD, &all), MPI_Group_incl(all, 1, &left, &origins), MPI_Group_incl(all, 1, &right, &targets);
    MPI_Group_free(&all), MPI_Barrier(WORLD);
}
static void close_window(void) {
    MPI_Win_free(&window), MPI_Group_free(&origins), MPI_Group_free(&targets);
    if (is_private) free(exposed);
    exposed = NULL;
}
static void plain_window(void) { open_window(0); }
static void wide_window(void) { open_window(1); }
static void locked_window(void) { open_window(0), MPI_Win_lock_all(0, window), is_locked = 1; }
static void settle(void) {
    if (is_locked) MPI_Win_unlock_all(window);
    MPI_Barrier(WORLD);
}
#define PUT(at) MPI_Put(out + (at), words, MPI_DOUBLE, right, at, words, MPI_DOUBLE, window)
#define FLUSH MPI_Win_flush(right, window)
static void get(void) { MPI_Get(in, words, MPI_DOUBLE, right, 0, words, MPI_DOUBLE, window), FLUSH; }
static void put(void) { PUT(0), FLUSH; }
static void put_fence(void) { MPI_Win_fence(0, window), PUT(0), MPI_Win_fence(0, window); }
static void put_lock(void) { MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window), PUT(0), MPI_Win_unlock(right, window); }
static void put_post(void) {
    MPI_Win_post(origins, 0, window), MPI_Win_start(targets, 0, window);
    PUT(0), MPI_Win_complete(window), MPI_Win_wait(window);
}
static void put_stream(void) {
    MPI_Win_fence(0, window);
    EACH(i, WINDOW) PUT(i * words);
    MPI_Win_fence(0, window);
}
static void accumulate(void) {
    MPI_Accumulate(out, words, MPI_DOUBLE, right, 0, words, MPI_DOUBLE, MPI_SUM, window), FLUSH, updates++;
}
static void fetch_add(void) { MPI_Fetch_and_op((double[]){1}, in, MPI_DOUBLE, right, 0, MPI_SUM, window), FLUSH, updates++; }
/* All ranks count in one cell of rank 0's, under its lock. */
static void contend(void) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(in, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window), MPI_Win_flush(0, window), ++*in;
    MPI_Put(in, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window), MPI_Win_unlock(0, window), updates++;
}
static int got(void) { return settle(), holds(in, right, 0, words); }
static int was_put(void) { return settle(), holds(exposed, left, 0, words); }
static int all_put(void) { return holds(exposed, left, 0, words * WINDOW); }
static int accumulated(void) {
    settle();
    EACH(i, words) if (exposed[i] != value(me, i) + updates * value(left, i)) return 0;
    return 1;
}
static int fetched(void) { return settle(), in[0] == value(right, 0) + updates - 1; }
static int counted(void) { return settle(), me || exposed[0] == updates * ranks; }

static const struct bench {
    const char *name;
    void (*prepare)(void), (*step)(void);
    int (*correct)(void);
    double operations; /* in one step */
} CASES[] = {
    {"pingpong", one_block, pingpong, from_peer, 2},
    {"fresh", one_block, fresh, from_peer, 2},
    {"ssend", one_block, ssend, from_peer, 2},
    {"probe", one_block, probe, from_peer, 2},
    {"stream", block_per_slot, stream, streamed, WINDOW},
    {"shift", one_block, shift, from_left, 1},
    {"potato", one_block, potato, from_left, 1},
    {"posted", n_doubles, posted, all_tags, 1},
    {"unexpected", n_doubles, unexpected, all_tags, 1},
    {"column", column, shaped, column_arrived, 2},
    {"face", face, shaped, face_arrived, 2},
    {"transpose", transpose, shaped, transposed, 2},
    {"particles", particles, shaped, particles_arrived, 2},
    {"scattered", scattered, shaped, scattered_arrived, 2},
    {"barrier", one_block, barrier, barrier_holds, 1},
    {"bcast", one_block, bcast, from_root, 1},
    {"reduce", one_block, reduce, reduced, 1},
    {"allreduce", one_block, allreduce, all_reduced, 1},
    {"iallreduce", one_block, iallreduce, all_reduced, 1},
    {"scan", one_block, scan, scanned, 1},
    {"reduce_scatter", block_per_rank, reduce_scatter, reduce_scattered, 1},
    {"gather", block_per_rank, gather, gathered, 1},
    {"allgather", block_per_rank, allgather, all_gathered, 1},
    {"scatter", block_per_rank, scatter, my_share, 1},
    {"alltoall", block_per_rank, alltoall, exchanged, 1},
    {"alltoallv", counted_blocks, alltoallv, exchanged, 1},
    {"neighbors", ring_grid, neighbors, from_neighbors, 1},
    {"split", one_block, split, split_reversed, 1},
    {"get", locked_window, get, got, 1},
    {"put", locked_window, put, was_put, 1},
    {"put_fence", plain_window, put_fence, was_put, 1},
    {"put_lock", plain_window, put_lock, was_put, 1},
    {"put_post", plain_window, put_post, was_put, 1},
    {"put_stream", wide_window, put_stream, all_put, WINDOW},
    {"accumulate", locked_window, accumulate, accumulated, 1},
    {"fetch_add", locked_window, fetch_add, fetched, 1},
    {"contend", plain_window, contend, counted, 1},
};

static double batch(const struct bench *bench, long steps) {
    MPI_Barrier(WORLD);
    double start = now();
    EACH(i, steps) bench->step();
    double mine = now() - start, slowest;
    MPI_Barrier(WORLD);
    MPI_Allreduce(&mine, &slowest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return slowest;
}

/* A virtual machine's cores drift between sharing a cache and not, which changes every figure severalfold. */
static atomic_uint *flags;
static double line_nanoseconds(void) {
    static unsigned turn;
    enum { TRIPS = 100 };
    double best = 1e9;
    if (!flags) return 0;
    EACH(attempt, 3) {
        double start = now();
        EACH(i, TRIPS) {
            turn++;
            if (!me) atomic_store_explicit(flags, turn, memory_order_release);
            for (int spins = 1; flags[me ? 0 : 64] != turn; spins++) if (spins % 20000 == 0) sched_yield();
            if (me) atomic_store_explicit(flags + 64, turn, memory_order_release);
        }
        double mean = 1e9 * (now() - start) / TRIPS / 2;
        if (mean < best) best = mean;
    }
    return best;
}

static void measure(const struct bench *bench, const char *label) {
    words = (n + 7) / 8, root = 0;
    shape = landing = MPI_DATATYPE_NULL, grid = MPI_COMM_NULL;
    long slots = WINDOW + ranks + n;
    requests = malloc(slots * sizeof *requests);
    counts = malloc(slots * sizeof(int)), offsets = malloc(slots * sizeof(int));
    bench->prepare();

    long steps = 2;
    double seconds[BATCHES], line[BATCHES];
    batch(bench, steps);
    while (batch(bench, steps) < BATCH_SECONDS / 1.5) steps *= 2;
    EACH(b, BATCHES) seconds[b] = batch(bench, steps), line[b] = line_nanoseconds();

    int mine = bench->correct(), all;
    MPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_LAND, WORLD);
    if (!me && all)
        EACH(b, BATCHES) printf("%s %.5g %.0f\n", label, 1e6 * seconds[b] / steps / bench->operations, line[b]);
    if (!me && !all) printf("%s wrong\n", label);
    fflush(stdout);

    if (shape != MPI_DATATYPE_NULL) MPI_Type_free(&shape), MPI_Type_free(&landing);
    if (exposed) close_window();
    if (grid != MPI_COMM_NULL) MPI_Comm_free(&grid);
    free(out), free(in), free(requests), free(counts), free(offsets);
}

int main(int argc, char **argv) {
    int threads = argc > 1 && !strcmp(argv[1], "--threads"), provided;
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &me), MPI_Comm_size(WORLD, &ranks);
    if (threads && provided < MPI_THREAD_MULTIPLE) MPI_Abort(WORLD, 2);
    if (ranks == 2 && getenv("LINE_FILE")) {
        flags = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("LINE_FILE"), O_RDWR), 0);
        if (flags == MAP_FAILED) perror("LINE_FILE"), MPI_Abort(WORLD, 2);
    }
    peer = me ^ 1, left = (me + ranks - 1) % ranks, right = (me + 1) % ranks;
    for (int a = 1 + threads; a < argc; a++) {
        char name[32];
        const struct bench *found = NULL;
        is_private = !strncmp(argv[a], "own_", 4);
        if (sscanf(argv[a] + 4 * is_private, "%31[^:]:%ld", name, &n) == 2)
            EACH(c, (long)(sizeof CASES / sizeof *CASES)) if (!strcmp(name, CASES[c].name)) found = CASES + c;
        if (!found) fprintf(stderr, "unknown case %s\n", argv[a]), MPI_Abort(WORLD, 2);
        measure(found, argv[a]);
    }
    return MPI_Finalize();
}
