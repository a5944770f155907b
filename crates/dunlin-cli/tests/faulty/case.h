/* Runs the case that the first argument names. A comment such as @name marks a line that a report must name. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CASE(name) {#name, name}

static int rank, size;

struct test_case {
    const char *name;
    void (*run)(void);
};

/* A case whose name starts with "threads" gets MPI_THREAD_MULTIPLE. */
static int run_case(int argc, char **argv, const struct test_case *cases) {
    int provided, level = strncmp(argv[1], "threads", 7) ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    while (cases->name && strcmp(cases->name, argv[1]))
        cases++;
    if (!cases->name)
        MPI_Abort(WORLD, 99);
    cases->run();
    MPI_Finalize(); /* @finalize */
    return 0;
}
