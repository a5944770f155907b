/* away FILE: rank 0 starts sends, and calls MPI again only once rank 1, which has them all, has made FILE.
 * Rank 1 is stopped for the first seconds, before any connection is made. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { INTS = 1 << 20, SENDS = 6 };
static const int COUNTS[SENDS] = {1, 1, 20000, INTS, 20000, INTS};
static int values[2 * INTS];

static void stop_for_a_while(void) {
    pid_t rank = getpid();
    if (fork() == 0) sleep(4), kill(rank, SIGCONT), _exit(0);
    raise(SIGSTOP);
}

int main(int argc, char **argv) {
    int me;
    MPI_Datatype gapped;
    MPI_Request requests[SENDS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &gapped);
    MPI_Type_commit(&gapped);
    if (me == 0) {
        for (int i = 0; i < 2 * INTS; i++) values[i] = i;
        usleep(200000);
        for (int i = 0; i < SENDS; i++)
            MPI_Isend(values, COUNTS[i], i < 4 ? MPI_INT : gapped, 1, i, MPI_COMM_WORLD, &requests[i]);
        while (access(argv[1], F_OK)) usleep(1000);
        for (int i = 0; i < SENDS; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    } else {
        stop_for_a_while();
        for (int i = 0; i < SENDS; i++) {
            MPI_Recv(values, COUNTS[i], MPI_INT, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int k = 0; k < COUNTS[i]; k++)
                if (values[k] != (i < 4 ? k : 2 * k)) MPI_Abort(MPI_COMM_WORLD, 3);
        }
        fclose(fopen(argv[1], "w"));
    }
    return MPI_Finalize();
}
