/* Dunlin's load balancing and message aggregation, for either ABI. docs/balancing.md is the manual.
 *
 * Each function returns an MPI error code, and first tells the error handler of its communicator. Those that take a
 * communicator are collective, and their messages never meet the program's. Sizes are in bytes, and ranks, tasks and
 * items count from 0. A null `speed` means equal ranks. One thread at a time may use a handle. */
#ifndef DUNLIN_H
#define DUNLIN_H

#include "mpi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int Dunlin_Loop;
typedef int Dunlin_Pool;
typedef int Dunlin_Aggregator;

#define DUNLIN_LOOP_NULL 0
#define DUNLIN_POOL_NULL 0
#define DUNLIN_AGGREGATOR_NULL 0

/* A loop's schedule. */
#define DUNLIN_SCHEDULE_AUTO 0
#define DUNLIN_SCHEDULE_GUIDED 1
#define DUNLIN_SCHEDULE_FACTORING 2
#define DUNLIN_SCHEDULE_ADAPTIVE 3

/* A pool's flags: one of the first two, and perhaps the third. */
#define DUNLIN_POOL_STEALING 0
#define DUNLIN_POOL_MASTER 1
#define DUNLIN_POOL_PROGRESS_BAR 2

/* A short sample of the program's work. */
typedef void Dunlin_Work_function(void *state);
/* Runs a task, and returns 0 unless it fails. It may call Dunlin_Pool_add and Dunlin_Pool_poll on `pool`. */
typedef int Dunlin_Task_function(const void *task, void *result, Dunlin_Pool pool, void *state);
/* Takes `count` items that `source` pushed. It may call Dunlin_Aggregator_push on `aggregator`. */
typedef void Dunlin_Handler_function(const void *items, int count, int source, Dunlin_Aggregator aggregator,
                                     void *state);

/* Plans. These need no MPI_Init; without it, an error is printed and returned. */

/* Gives each task an owner, so that the last rank finishes early. */
int Dunlin_Assign(int tasks, const double cost[], int ranks, const double speed[], int owner[]);
/* Changes few owners, until no rank is more than `tolerance` (0.05 is 5%) behind the ideal time. */
int Dunlin_Reassign(int tasks, const double cost[], int ranks, const double speed[], double tolerance, int owner[]);
/* Cuts the items into a run for each rank, as MPI_Scatterv takes them. A null `weight` means equal items. */
int Dunlin_Split(int items, const double weight[], int ranks, const double speed[], int counts[], int displs[]);
int Dunlin_Split_c(MPI_Count items, const double weight[], int ranks, const double speed[], MPI_Count counts[],
                   MPI_Aint displs[]);
/* Deals the items out, `block` at a time. Rank r's are order[displs[r]] and on. `order` may be null. */
int Dunlin_Split_cyclic(int items, int block, int ranks, int counts[], int displs[], int order[]);

/* Measures every rank's speed at `work`, or at arithmetic if that is null. Their mean is 1. */
int Dunlin_Speeds(Dunlin_Work_function *work, void *state, double speed[], MPI_Comm comm);
/* Gives each task a group in proportion to its cost. This rank's group runs the first `count` tasks of `mine`, which
 * has room for all; `count` is 1 unless there are more tasks than ranks. */
int Dunlin_Comm_split_by_cost(MPI_Comm comm, int tasks, const double cost[], int mine[], int *count, MPI_Comm *newcomm);

/* A parallel loop from `first` up to, but not including, `end`. */
int Dunlin_Loop_start(MPI_Count first, MPI_Count end, int schedule, MPI_Comm comm, Dunlin_Loop *loop);
/* Gives this rank its next indices. Once all ranks are done, `flag` is 0 and the loop is freed. */
int Dunlin_Loop_next(Dunlin_Loop *loop, MPI_Count *first, MPI_Count *end, int *flag);
/* Ends the loop early for all ranks, and frees it. One rank's call is enough. */
int Dunlin_Loop_cancel(Dunlin_Loop *loop);

/* Runs `function` on each of the root's tasks, on any rank, and gives the root the results in order. */
int Dunlin_Map(Dunlin_Task_function *function, void *state, const void *tasks, MPI_Count count, int task_size,
               void *results, int result_size, int flags, int root, MPI_Comm comm);

/* The same, for tasks that create tasks. */
int Dunlin_Pool_create(Dunlin_Task_function *function, void *state, int task_size, int result_size, int flags, int root,
                       MPI_Comm comm, Dunlin_Pool *pool);
/* The root calls it before a run, and a task on any rank during one. */
int Dunlin_Pool_add(Dunlin_Pool pool, const void *tasks, MPI_Count count);
/* A long task calls it now and then, so that other ranks can take the tasks that wait behind it. */
int Dunlin_Pool_poll(Dunlin_Pool pool);
/* Collective. `count` is the number of tasks that ran on all ranks. */
int Dunlin_Pool_run(Dunlin_Pool pool, MPI_Count *count);
/* Gives the root the last run's results: first those of its own tasks, then of the tasks that they created, and so on. */
int Dunlin_Pool_results(Dunlin_Pool pool, void *results, MPI_Count capacity);
int Dunlin_Pool_free(Dunlin_Pool *pool);

/* From the time that each of this rank's items took, and this rank's speed (1 if all are equal), chooses few items to
 * move. `newcount` is how many this rank will then have. */
int Dunlin_Rebalance(int count, const double time[], double speed, double tolerance, int dest[], int *newcount,
                     MPI_Comm comm);
/* Sends item i to dest[i]. `recvbuf` gets those that stay, then the others by their senders' ranks. It has room for
 * `capacity` items, and may be `sendbuf`. */
int Dunlin_Migrate(const void *sendbuf, int count, int size, const int dest[], void *recvbuf, int capacity,
                   int *newcount, MPI_Comm comm);
/* The same for items of different sizes, back to back. `capacity` and `newbytes` are in bytes. */
int Dunlin_Migratev(const void *sendbuf, int count, const int sizes[], const int dest[], void *recvbuf,
                    MPI_Count capacity, MPI_Count *newbytes, MPI_Comm comm);

/* Batches small items. A rank runs its handler only inside its own calls of push, flush and free. */
int Dunlin_Aggregator_create(Dunlin_Handler_function *handler, void *state, int item_size, MPI_Comm comm,
                             Dunlin_Aggregator *aggregator);
/* It may wait until `dest` next pushes or flushes. */
int Dunlin_Aggregator_push(Dunlin_Aggregator aggregator, const void *item, int dest);
/* Collective. Returns once every item has been handled, including those that handlers push. */
int Dunlin_Aggregator_flush(Dunlin_Aggregator aggregator);
/* Collective. It flushes first. */
int Dunlin_Aggregator_free(Dunlin_Aggregator *aggregator);

#ifdef __cplusplus
}
#endif

#endif
