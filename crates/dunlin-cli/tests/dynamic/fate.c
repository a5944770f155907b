/* Jobs that meet, and how they end.
 *   fate spawn FATE [KEY VALUE]   spawns two children, with that info key
 *   fate serve NAME               publishes a port and accepts once
 *   fate call NAME FATE           connects to it
 * The children or callers name their hosts, and then meet their FATE. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IS(word, text) (!strcmp(word, text))

static int rank;

static void greet(MPI_Comm inter, int is_guest, const char *fate) {
    char host[MPI_MAX_PROCESSOR_NAME];
    int length, one = 1, total;
    MPI_Comm all;
    MPI_Get_processor_name(host, &length);
    MPI_Intercomm_merge(inter, is_guest, &all);
    MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, all);
    if (is_guest) printf("guest %d of %d in all on %s\n", rank, total, host), fflush(stdout);
    MPI_Barrier(all);
    MPI_Comm_free(&all);
    if (is_guest && rank == 1 && IS(fate, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (is_guest && rank == 1 && IS(fate, "crash")) raise(SIGKILL);
    if (!is_guest && IS(fate, "orphan")) raise(SIGKILL);
    if (is_guest && IS(fate, "linger")) pause();
    MPI_Comm_disconnect(&inter);
}

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Info info;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&inter);
    MPI_Info_create(&info);
    int is_child = inter != MPI_COMM_NULL;
    if (IS(argv[1], "serve")) {
        if (rank == 0) MPI_Open_port(info, port), MPI_Publish_name(argv[2], info, port);
        MPI_Comm_accept(port, info, 0, MPI_COMM_WORLD, &inter);
        greet(inter, 0, "");
    } else if (IS(argv[1], "call")) {
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        while (rank == 0 && MPI_Lookup_name(argv[2], info, port)) usleep(10000);
        MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, &inter);
        greet(inter, 1, argv[3]);
    } else {
        if (argc > 4) MPI_Info_set(info, argv[3], argv[4]);
        if (!is_child) MPI_Comm_spawn(argv[0], argv + 1, 2, info, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
        greet(inter, is_child, argv[2]);
    }
    MPI_Finalize();
    if (!is_child || !IS(argv[2], "outlive") || rank != 1) return 0;
    usleep(400000);
    puts("last words");
    return 3;
}
