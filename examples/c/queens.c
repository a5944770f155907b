/* Counts the ways to place ten queens. A task is a board with some rows filled, and makes a task for each next queen. */
#include <dunlin.h>
#include <stdio.h>

enum { N = 10 };

/* The squares of the next row that are attacked, as bits. */
struct board {
    unsigned columns, left, right;
};

static int place_queen(const void *task, void *result, Dunlin_Pool pool, void *solutions) {
    const struct board *board = task;
    (void)result;
    *(int *)solutions += board->columns == (1u << N) - 1;
    for (unsigned queen = 1; queen < 1u << N; queen <<= 1) {
        struct board next = {board->columns | queen, (board->left | queen) << 1, (board->right | queen) >> 1};
        if (!(queen & (board->columns | board->left | board->right))) Dunlin_Pool_add(pool, &next, 1);
    }
    return 0;
}

int main(int argc, char **argv) {
    int rank, mine = 0, solutions;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    Dunlin_Pool pool;
    MPI_Count tasks;
    int flags = DUNLIN_POOL_STEALING | DUNLIN_POOL_PROGRESS_BAR;
    Dunlin_Pool_create(place_queen, &mine, sizeof(struct board), 0, flags, 0, MPI_COMM_WORLD, &pool);
    if (rank == 0) Dunlin_Pool_add(pool, &(struct board){0}, 1);
    Dunlin_Pool_run(pool, &tasks);
    Dunlin_Pool_free(&pool);

    MPI_Reduce(&mine, &solutions, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%lld tasks found %d solutions\n", (long long)tasks, solutions);

    MPI_Finalize();
    return 0;
}
