/* Times Dunlin_Assign on costs of several kinds, and says how far each plan ends above a lower bound.
 *
 *   assign [TASKS [RANKS]]      a million and a thousand unless given; it needs no mpiexec */
#include <dunlin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define EACH(i, count) for (int i = 0; i < (count); i++)

static const char *const KINDS[] = {"1 to 100", "1 to 2", "equal", "zero", "nine in ten zero", "exponential", "Pareto, index 1.5",
                                    "Pareto, index 1", "over 30 decades"};
enum { KIND_COUNT = sizeof KINDS / sizeof *KINDS };

static double cost_of(int kind) {
    double x = drand48(), tail = 1 - x;
    return (double[KIND_COUNT]){1 + 99 * x,          1 + x,    1,              0, fmax(x - 0.9, 0), -log(tail),
                                pow(tail, -1 / 1.5), 1 / tail, pow(10, 30 * x)}[kind];
}

static int falling(const void *a, const void *b) {
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* The k longest tasks have at best the k fastest ranks. It sorts both lists. */
static double lower_bound(int tasks, double cost[], int ranks, double speed[]) {
    double work = 0, pace = 0, bound = 0;
    qsort(cost, tasks, sizeof *cost, falling);
    qsort(speed, ranks, sizeof *speed, falling);
    EACH(i, tasks) bound = fmax(bound, (work += cost[i]) / (pace += i < ranks ? speed[i] : 0));
    return bound;
}

int main(int argc, char **argv) {
    int tasks = argc > 1 ? atoi(argv[1]) : 1000000, ranks = argc > 2 ? atoi(argv[2]) : 1000;
    if (tasks < 1 || ranks < 1) return fprintf(stderr, "usage: %s [TASKS [RANKS]]\n", argv[0]), 2;
    double *cost = calloc(tasks, sizeof *cost), *speed = calloc(ranks, sizeof *speed), *load = calloc(ranks, sizeof *load);
    int *owner = calloc(tasks, sizeof *owner);
    if (!cost || !speed || !load || !owner) return perror("calloc"), 1;

    printf("%-18s %22s %22s\n", "costs", "equal speeds", "speeds from 1 to 4");
    EACH(kind, KIND_COUNT) {
        printf("%-18s", KINDS[kind]);
        EACH(varied, 2) {
            EACH(task, tasks) cost[task] = cost_of(kind);
            EACH(rank, ranks) speed[rank] = 1 + 3 * varied * drand48(), load[rank] = 0;
            double start = now(), finish = 0;
            if (Dunlin_Assign(tasks, cost, ranks, speed, owner) != MPI_SUCCESS) return 1;
            double seconds = now() - start;
            EACH(task, tasks) load[owner[task]] += cost[task];
            EACH(rank, ranks) finish = fmax(finish, load[rank] / speed[rank]);
            double bound = lower_bound(tasks, cost, ranks, speed);
            printf(" %10.3f s %+8.3f%%", seconds, bound > 0 ? 100 * (finish / bound - 1) : 0);
        }
        printf("\n");
    }
    return 0;
}
