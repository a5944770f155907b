/* Times dynamic processes: `mpiexec -n 1 spawn [CHILDREN]`. Each figure is a median. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPAWNS = 15, TRIALS = 9, LONGEST = 1 << 20 };

static int ascending(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static double median(double *times, int count) {
    qsort(times, count, sizeof *times, ascending);
    return times[count / 2];
}

/* Seconds for one way between the first ranks of the two groups. */
static double ping_pong(MPI_Comm inter, int is_child, int bytes) {
    static char buffer[LONGEST];
    int trips = bytes < 65536 ? 2000 : 50;
    double times[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = MPI_Wtime();
        for (int turn = 0; turn < 2 * trips; turn++) {
            if (turn % 2 == is_child) {
                for (int i = 0; i < bytes; i += 64) buffer[i]++;
                MPI_Send(buffer, bytes, MPI_BYTE, 0, 0, inter);
            } else {
                MPI_Recv(buffer, bytes, MPI_BYTE, 0, 0, inter, MPI_STATUS_IGNORE);
            }
        }
        times[trial] = (MPI_Wtime() - start) / trips / 2;
    }
    return median(times, TRIALS);
}

static void exchange(MPI_Comm inter, int is_child) {
    const int sizes[] = {8, 16384, LONGEST};
    for (int i = 0; i < 3; i++) {
        double seconds = ping_pong(inter, is_child, sizes[i]);
        if (!is_child) printf("ping-pong %d bytes: %.2f us\n", sizes[i], seconds * 1e6);
    }
    MPI_Comm_disconnect(&inter);
}

static MPI_Comm spawn(char *program, char *argument, int children) {
    MPI_Comm inter;
    char *arguments[] = {argument, NULL};
    MPI_Comm_spawn(program, arguments, children, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter, MPI_ERRCODES_IGNORE);
    return inter;
}

int main(int argc, char **argv) {
    MPI_Comm inter;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&inter);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (inter != MPI_COMM_NULL) {
        argc > 1 ? exchange(inter, 1) : (void)MPI_Comm_disconnect(&inter);
        return MPI_Finalize();
    }
    int children = argc > 1 ? atoi(argv[1]) : 1;
    if (children == 1) exchange(spawn(argv[0], "echo", 1), 0);
    double times[SPAWNS];
    for (int i = 0; i < SPAWNS; i++) {
        double start = MPI_Wtime();
        inter = spawn(argv[0], NULL, children);
        MPI_Comm_disconnect(&inter);
        times[i] = MPI_Wtime() - start;
    }
    printf("spawn and disconnect %d: %.2f ms\n", children, median(times, SPAWNS) * 1e3);
    return MPI_Finalize();
}
