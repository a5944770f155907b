/* Counts how often each remainder of a square occurs. The bins are dealt out, and each hit goes to its bin's rank. */
#include <dunlin.h>
#include <stdio.h>

enum { SAMPLES = 1000000, BINS = 1000 };

static void count_hits(const void *items, int count, int source, Dunlin_Aggregator aggregator, void *bins) {
    (void)source, (void)aggregator;
    for (int i = 0; i < count; i++) ((int *)bins)[((const int *)items)[i]]++;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    static int bins[BINS];
    Dunlin_Aggregator hits;
    Dunlin_Aggregator_create(count_hits, bins, sizeof(int), MPI_COMM_WORLD, &hits);
    for (long sample = rank; sample < SAMPLES; sample += size) {
        int bin = sample * sample % BINS;
        Dunlin_Aggregator_push(hits, &bin, bin % size);
    }
    Dunlin_Aggregator_free(&hits);

    int mine = 0, fullest;
    for (int bin = rank; bin < BINS; bin += size) mine = bins[bin] > mine ? bins[bin] : mine;
    MPI_Reduce(&mine, &fullest, 1, MPI_INT, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("the fullest bin has %d hits\n", fullest);

    MPI_Finalize();
    return 0;
}
