/* Rank 1 waits for a rank that is pushing to it, without having flushed. */
#include <dunlin.h>

static void ignore(const void *items, int count, int source, Dunlin_Aggregator aggregator, void *state) {
    (void)items, (void)count, (void)source, (void)aggregator, (void)state;
}

int main(int argc, char **argv) {
    int rank;
    Dunlin_Aggregator aggregator;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Dunlin_Aggregator_create(ignore, 0, sizeof rank, MPI_COMM_WORLD, &aggregator);
    while (rank == 0) Dunlin_Aggregator_push(aggregator, &rank, 1);
    return MPI_Barrier(MPI_COMM_WORLD);
}
