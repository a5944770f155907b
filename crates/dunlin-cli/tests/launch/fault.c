/* fault HOW [ARGUMENT]: rank 1 misbehaves while the others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *how;

static int is(const char *name) { return strcmp(how, name) == 0; }

int main(int argc, char **argv) {
    int rank;
    how = argv[1];
    const char *argument = argc > 2 ? argv[2] : "0";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);

    if (is("all-abort")) MPI_Abort(MPI_COMM_WORLD, atoi(argument));
    if (is("hang")) {
        printf("ready\n");
        for (;;) pause();
    }
    if (rank == 1) {
        printf("last words\n");
        if (is("crash")) raise(atoi(argument));
        if (is("exit")) exit(atoi(argument));
        if (is("abort")) {
            printf("unfinished");
            MPI_Abort(MPI_COMM_WORLD, atoi(argument));
        }
        if (is("system") && system(argument) != 0) return 9;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();

    if (is("late-exit")) {
        if (rank == 1) return atoi(argument);
        usleep(300000);
        printf("finished\n");
    }
    return 0;
}
