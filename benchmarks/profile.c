/* Times cheap calls, to show what `mpiexec --profile` adds to each. `benchmarks/profile` runs it both ways. */
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 15, REPEATS = 40000, WINDOW = 16 };

static int rank, size;
static long out, in[WINDOW];

static void ask_rank(void) { MPI_Comm_rank(MPI_COMM_WORLD, &rank); }

static void send_to_self(void) {
    MPI_Send(&out, 1, MPI_LONG, rank, 0, MPI_COMM_WORLD);
    MPI_Recv(in, 1, MPI_LONG, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void ping_pong(void) {
    int other = (rank + 1) % size;
    if (rank == 0) MPI_Send(&out, 1, MPI_LONG, other, 0, MPI_COMM_WORLD);
    MPI_Recv(in, 1, MPI_LONG, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank != 0) MPI_Send(&out, 1, MPI_LONG, other, 0, MPI_COMM_WORLD);
}

static void exchange(void) {
    MPI_Request requests[2 * WINDOW];
    MPI_Status statuses[2 * WINDOW];
    int other = (rank + 1) % size;
    for (int i = 0; i < WINDOW; i++) MPI_Irecv(&in[i], 1, MPI_LONG, other, i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < WINDOW; i++) MPI_Isend(&out, 1, MPI_LONG, other, i, MPI_COMM_WORLD, &requests[WINDOW + i]);
    MPI_Waitall(2 * WINDOW, requests, statuses);
}

static void sum(void) { MPI_Allreduce(&out, in, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD); }

/* Prints the nanoseconds of one call in the quickest round. `calls` is how many a step makes one after another. */
static void measure(const char *name, void (*step)(void), int calls) {
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int i = 0; i < REPEATS / calls; i++) step();
        double each = (MPI_Wtime() - start) / (REPEATS / calls * calls);
        best = each < best ? each : best;
    }
    if (rank == 0) printf("%s %.1f\n", name, 1e9 * best);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > 2) MPI_Abort(MPI_COMM_WORLD, 2);
    measure("Comm_rank", ask_rank, 1);
    measure("Send+Recv:self", send_to_self, 2);
    measure("Send+Recv:ping-pong", ping_pong, 4);
    measure("Irecv+Isend+Waitall", exchange, 2 * WINDOW + 1);
    measure("Allreduce", sum, 1);
    MPI_Finalize();
    return 0;
}
