/* Times small programs whole, and jobs that hold many objects: `mpiexec -n P programs [--threads] CASE:N...`.
 * It prints "CASE:N microseconds", or "CASE:N wrong". With MEMORY set, rank 0's peak kilobytes go to standard error. */
#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD
#define EACH(i, count) for (long i = 0; i < (count); i++)
#define NEW(type, count) ((type *)calloc(count, sizeof(type)))

static int me, ranks, left, right;
static long n;

static uint32_t draw(uint64_t *state) { return (*state = *state * 6364136223846793005u + 1442695040888963407u) >> 32; }

/* Diffusion on a periodic cube with a side of about N, which conserves the sum. */
static int halo(void) {
    enum { STEPS = 200 };
    int dims[3] = {0}, inner[3], whole[3], sides[3][2];
    MPI_Comm grid;
    MPI_Datatype faces[3][4];
    MPI_Dims_create(ranks, 3, dims), MPI_Cart_create(WORLD, 3, dims, (int[]){1, 1, 1}, 0, &grid);
    EACH(d, 3) inner[d] = n / dims[d], whole[d] = inner[d] + 2, MPI_Cart_shift(grid, d, 1, sides[d], sides[d] + 1);
    EACH(d, 3) EACH(layer, 4) {
        int size[3] = {inner[0], inner[1], inner[2]}, start[3] = {1, 1, 1};
        size[d] = 1, start[d] = layer < 2 ? layer : inner[d] + layer - 2;
        MPI_Type_create_subarray(3, whole, size, start, MPI_ORDER_C, MPI_DOUBLE, &faces[d][layer]);
        MPI_Type_commit(&faces[d][layer]);
    }
    long y = whole[2], x = y * whole[1];
    double *u = NEW(double, x * whole[0]), *v = NEW(double, x * whole[0]), total = 0;
    u[x + y + 1] = 1;
    EACH(step, STEPS) {
        MPI_Request requests[12];
        EACH(d, 3) EACH(up, 2) {
            MPI_Irecv(u, 1, faces[d][3 * up], sides[d][up], 2 * d + !up, grid, requests + 2 * d + up);
            MPI_Isend(u, 1, faces[d][1 + up], sides[d][up], 2 * d + up, grid, requests + 6 + 2 * d + up);
        }
        MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
        double sum = 0, *old = u;
        EACH(i, inner[0]) EACH(j, inner[1]) EACH(k, inner[2]) {
            long at = (i + 1) * x + (j + 1) * y + k + 1;
            sum += v[at] = u[at] / 4 + (u[at - x] + u[at + x] + u[at - y] + u[at + y] + u[at - 1] + u[at + 1]) / 8;
        }
        MPI_Allreduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, grid);
        u = v, v = old;
    }
    EACH(d, 3) EACH(layer, 4) MPI_Type_free(&faces[d][layer]);
    MPI_Comm_free(&grid), free(u), free(v);
    return fabs(total - ranks) < 1e-9;
}

static int ascending(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Sample sorts of N keys, two million keys in all. */
static int sort(void) {
    int each = n / ranks, right_so_far = 1, *sent = NEW(int, 4 * ranks), *from = sent + ranks, *got = from + ranks;
    int *into = got + ranks;
    uint32_t *keys = NEW(uint32_t, each), *samples = NEW(uint32_t, ranks * ranks), *sorted = NEW(uint32_t, n);
    uint64_t state = me + 1;
    EACH(round, 2000000 / n + 1) {
        EACH(i, each) keys[i] = draw(&state);
        qsort(keys, each, sizeof *keys, ascending);
        EACH(r, ranks) samples[me * ranks + r] = keys[r * each / ranks];
        MPI_Allgather(MPI_IN_PLACE, 0, MPI_UINT32_T, samples, ranks, MPI_UINT32_T, WORLD);
        qsort(samples, ranks * ranks, sizeof *samples, ascending);
        int at = 0, held = 0, all;
        EACH(r, ranks) {
            for (from[r] = at; at < each && (r == ranks - 1 || keys[at] < samples[(r + 1) * ranks]);) at++;
            sent[r] = at - from[r];
        }
        MPI_Alltoall(sent, 1, MPI_INT, got, 1, MPI_INT, WORLD);
        EACH(r, ranks) into[r] = held, held += got[r];
        MPI_Alltoallv(keys, sent, from, MPI_UINT32_T, sorted, got, into, MPI_UINT32_T, WORLD);
        qsort(sorted, held, sizeof *sorted, ascending);
        MPI_Allreduce(&held, &all, 1, MPI_INT, MPI_SUM, WORLD);
        right_so_far &= all == each * ranks && (!held || sorted[0] >= samples[me * ranks]);
    }
    free(sent), free(keys), free(samples), free(sorted);
    return right_so_far;
}

/* N pending receives, met in a scrambled order. */
static int exchange(int source) {
    int *values = NEW(int, 2 * n), right_so_far = 1;
    MPI_Request *pending = NEW(MPI_Request, 2 * n);
    EACH(i, n) MPI_Irecv(values + i, 1, MPI_INT, source, i, WORLD, pending + i);
    MPI_Barrier(WORLD);
    EACH(i, n) {
        values[n + i] = i * 1000003 % n;
        MPI_Isend(values + n + i, 1, MPI_INT, right, values[n + i], WORLD, pending + n + i);
    }
    MPI_Waitall(2 * n, pending, MPI_STATUSES_IGNORE);
    EACH(i, n) right_so_far &= values[i] == i;
    free(values), free(pending);
    return right_so_far;
}
static int requests(void) { return exchange(left); }
static int wildcards(void) { return exchange(MPI_ANY_SOURCE); }

/* N communicators at once, each used for a reduction. */
static int communicators(void) {
    MPI_Comm *copies = NEW(MPI_Comm, n);
    int sum = 0, right_so_far = 1;
    EACH(i, n) MPI_Comm_dup(WORLD, copies + i);
    EACH(i, n) MPI_Allreduce((int[]){1}, &sum, 1, MPI_INT, MPI_SUM, copies[i]), right_so_far &= sum == ranks;
    EACH(i, n) MPI_Comm_free(copies + i);
    free(copies);
    return right_so_far;
}

/* A datatype of N irregular blocks, made and sent once. */
static int blocks(void) {
    int *lengths = NEW(int, n), *places = NEW(int, n), *out = NEW(int, 8 * n), *in = NEW(int, 8 * n), right_so_far = 1;
    uint64_t state = 1;
    MPI_Datatype type;
    EACH(i, n) lengths[i] = 1 + draw(&state) % 4, places[i] = 8 * i + draw(&state) % 4, out[places[i]] = i;
    MPI_Type_indexed(n, lengths, places, MPI_INT, &type), MPI_Type_commit(&type);
    MPI_Sendrecv(out, 1, type, right, 0, in, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
    EACH(i, n) right_so_far &= in[places[i]] == i;
    MPI_Type_free(&type), free(lengths), free(places), free(out), free(in);
    return right_so_far;
}

/* Messages of N bytes that pass once through buffers too large for any cache, and touch them first. */
static int cold(void) {
    long count = (128 << 20) / n;
    char *out = malloc(count * n), *in = malloc(count * n);
    memset(out, me + 1, count * n);
    EACH(i, count)
        MPI_Sendrecv(out + i * n, n, MPI_BYTE, right, 0, in + i * n, n, MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE);
    int arrived = in[count * n - 1] == left + 1;
    free(out), free(in);
    return arrived;
}

static void *talk(void *tag) {
    long got = -1, count = 40000 / n;
    EACH(i, count) MPI_Sendrecv(&i, 1, MPI_LONG, right, (long)tag, &got, 1, MPI_LONG, left, (long)tag, WORLD, MPI_STATUS_IGNORE);
    return got == count - 1 ? NULL : &n;
}

/* N threads on each rank share 40,000 exchanges. */
static int talkers(void) {
    pthread_t *threads = NEW(pthread_t, n);
    void *wrong = NULL, *outcome;
    EACH(i, n) pthread_create(threads + i, NULL, talk, (void *)i);
    EACH(i, n) pthread_join(threads[i], &outcome), wrong = wrong ? wrong : outcome;
    free(threads);
    return !wrong;
}

#define CASE(name) {#name, name}
static const struct { const char *name; int (*run)(void); } CASES[] = {
    CASE(halo), CASE(sort), CASE(requests), CASE(wildcards), CASE(communicators), CASE(blocks), CASE(cold), CASE(talkers),
};

int main(int argc, char **argv) {
    int threads = argc > 1 && !strcmp(argv[1], "--threads"), provided;
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &me), MPI_Comm_size(WORLD, &ranks);
    left = (me + ranks - 1) % ranks, right = (me + 1) % ranks;
    for (int a = 1 + threads; a < argc; a++) {
        char name[32];
        int (*run)(void) = NULL, all;
        if (sscanf(argv[a], "%31[^:]:%ld", name, &n) == 2)
            EACH(c, (long)(sizeof CASES / sizeof *CASES)) if (!strcmp(name, CASES[c].name)) run = CASES[c].run;
        if (!run) fprintf(stderr, "unknown case %s\n", argv[a]), MPI_Abort(WORLD, 2);
        MPI_Barrier(WORLD);
        double start = MPI_Wtime();
        MPI_Allreduce((int[]){run()}, &all, 1, MPI_INT, MPI_LAND, WORLD);
        if (!me && all) printf("%s %.0f\n", argv[a], 1e6 * (MPI_Wtime() - start));
        if (!me && !all) printf("%s wrong\n", argv[a]);
        fflush(stdout);
    }
    struct rusage usage;
    if (!me && getenv("MEMORY") && !getrusage(RUSAGE_SELF, &usage)) fprintf(stderr, "%ld kB\n", usage.ru_maxrss);
    return MPI_Finalize();
}
