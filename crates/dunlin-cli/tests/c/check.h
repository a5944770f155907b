/* The frame of a test program: `mpiexec -n N PROGRAM [CASE...]` runs every CASE(name) { ... }, or those named.
 * Rank 0 names each case as it starts, and ends with "all passed" if every CHECK held on every rank. */
#pragma once
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_SINGLE
#endif

#define WORLD MPI_COMM_WORLD
#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE
#define EACH(i, count) for (int i = 0; i < (int)(count); i++)
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define INTS(...) ((int[]){__VA_ARGS__})

#define CHECK(holds) ((holds) ? (void)0 : fail(__FILE__, __LINE__, #holds, ""))
#define CHECK_EQ(got, wanted) check_equal(__FILE__, __LINE__, #got, (got), (wanted))
#define CHECK_INTS(got, ...) CHECK(!memcmp(got, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)))
/* Sets what a failure in a loop says about the iteration. */
#define DESCRIBE(...) snprintf(description, sizeof description, __VA_ARGS__)
/* The value that an MPI call gives through its last argument. */
#define GET(type, function, ...) ({ type result_; function(__VA_ARGS__, &result_); result_; })

#define CASE(name)                                                                                                     \
    static void name(void);                                                                                            \
    __attribute__((constructor)) static void list_##name(void) { list_case(#name, name); }                             \
    static void name(void)

/* `left` and `right` are the neighbours in a ring of all ranks. */
static int me, ranks, left, right, last;
static int failures, case_count;
static char description[200];
static struct { const char *name; void (*run)(void); } cases[128];
/* Further checks, for a program that has some to make after MPI_Finalize. */
static void (*after_finalize)(void);

static inline void list_case(const char *name, void (*run)(void)) {
    if (case_count == LENGTH(cases)) abort();
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

static inline void fail(const char *file, int line, const char *what, const char *detail) {
    if (__atomic_fetch_add(&failures, 1, __ATOMIC_RELAXED) < 5)
        fprintf(stderr, "rank %d: %s:%d: %s%s [%s]\n", me, file, line, what, detail, description);
}

static inline void check_equal(const char *file, int line, const char *what, long long got, long long wanted) {
    char detail[80];
    if (got == wanted) return;
    snprintf(detail, sizeof detail, " is %lld, not %lld", got, wanted);
    fail(file, line, what, detail);
}

/* A number below `limit`, from a sequence that depends only on the first `state`. */
static inline int draw(uint64_t *state, int limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int)((*state >> 33) % limit);
}

static inline int class_of(int code) { return GET(int, MPI_Error_class, code); }
static inline int rank_in(MPI_Comm comm) { return GET(int, MPI_Comm_rank, comm); }
static inline int size_of(MPI_Comm comm) { return GET(int, MPI_Comm_size, comm); }

static inline int count_of(const MPI_Status *status, MPI_Datatype type) {
    return GET(int, MPI_Get_count, status, type);
}

static inline MPI_Comm split(MPI_Comm comm, int color, int key) {
    return GET(MPI_Comm, MPI_Comm_split, comm, color, key);
}

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

static inline int spans(MPI_Datatype type, MPI_Aint lb, MPI_Aint extent) {
    MPI_Aint got_lb, got_extent;
    MPI_Type_get_extent(type, &got_lb, &got_extent);
    return got_lb == lb && got_extent == extent;
}

static inline int sum_over(MPI_Comm comm, int value) {
    int sum;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

/* An intercommunicator between the ranks below `boundary` and the rest. */
static inline MPI_Comm intercomm_at(int boundary) {
    MPI_Comm side = split(WORLD, me < boundary, 0), inter;
    MPI_Intercomm_create(side, 0, WORLD, me < boundary ? boundary : 0, 99, &inter);
    MPI_Comm_free(&side);
    return inter;
}

static int is_chosen(const char *name, int argc, char **argv) {
    int chosen = argc == 1;
    EACH(i, argc - 1) chosen |= !strcmp(argv[i + 1], name);
    return chosen;
}

int main(int argc, char **argv) {
    int provided, ran = 0, failed = 0;
    MPI_Init_thread(&argc, &argv, THREAD_LEVEL, &provided);
    me = rank_in(WORLD);
    ranks = size_of(WORLD);
    last = ranks - 1;
    left = (me + last) % ranks;
    right = (me + 1) % ranks;
    EACH(i, case_count) {
        if (!is_chosen(cases[i].name, argc, argv)) continue;
        if (me == 0) {
            puts(cases[i].name);
            fflush(stdout);
        }
        DESCRIBE("%s", cases[i].name);
        cases[i].run();
        failed += sum_over(WORLD, failures);
        failures = 0;
        ran++;
    }
    MPI_Finalize();
    if (after_finalize) after_finalize();
    if (failed || failures || !ran) return 1;
    if (me == 0) puts("all passed");
    return 0;
}
