/* Times file access to a 3-D array of doubles, and checks the result: `mpiexec -n N files CASE...`.
 * It prints each case's median in microseconds, from before MPI_File_open until after MPI_File_close.
 *
 * A case is ACTION:SHAPE:SIDE[:CALLS], such as write_all:blocks:256.
 *   ACTION  write_all or write (to a new file), rewrite_all, read_all or read
 *   SHAPE   blocks    every axis is cut, the fastest first
 *           pencils   only the fastest axis is cut
 *           slabs     only the slowest axis is cut, so nothing interleaves
 *           cyclic    single elements are dealt out in turn
 *           halo      like blocks, with a layer of ghost cells in memory
 *   CALLS   how many calls each rank makes for its part, except with halo
 * The file is made in the current folder. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TRIALS = 5 };
static const char NAME[] = "benchmark.array";
static int me, ranks;

/* This rank's part: along each axis, `length` indices from `first`, `step` apart. */
typedef struct {
    int side, calls, ghosts, first[3], length[3], step[3];
    MPI_Datatype in_file, in_memory;
    double *values;
} Part;

static Part part_of(const char *shape, int side, int calls) {
    int grid[3] = {1, 1, 1}, cyclic = !strcmp(shape, "cyclic"), sizes[3] = {side, side, side}, padded[3];
    Part part = {.side = side, .calls = calls, .ghosts = !strcmp(shape, "halo")};
    if (!strcmp(shape, "slabs")) {
        grid[0] = ranks;
    } else if (cyclic || !strcmp(shape, "pencils")) {
        grid[2] = ranks;
    } else {
        int cuts[3] = {0};
        MPI_Dims_create(ranks, 3, cuts);
        for (int axis = 0; axis < 3; axis++) grid[axis] = cuts[2 - axis];
    }
    for (int axis = 2, rest = me; axis >= 0; rest /= grid[axis--]) {
        int place = rest % grid[axis];
        part.step[axis] = cyclic ? grid[axis] : 1;
        part.first[axis] = cyclic ? place : side * place / grid[axis];
        part.length[axis] =
            cyclic ? (side - place + grid[axis] - 1) / grid[axis] : side * (place + 1) / grid[axis] - part.first[axis];
        padded[axis] = part.length[axis] + 2 * part.ghosts;
    }
    if (cyclic) {
        int how[3] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC}, blocks[3] = {1, 1, 1};
        MPI_Type_create_darray(ranks, me, 3, sizes, how, blocks, grid, MPI_ORDER_C, MPI_DOUBLE, &part.in_file);
    } else {
        MPI_Type_create_subarray(3, sizes, part.length, part.first, MPI_ORDER_C, MPI_DOUBLE, &part.in_file);
    }
    int inside[3] = {part.ghosts, part.ghosts, part.ghosts};
    MPI_Type_create_subarray(3, padded, part.length, inside, MPI_ORDER_C, MPI_DOUBLE, &part.in_memory);
    MPI_Type_commit(&part.in_file);
    MPI_Type_commit(&part.in_memory);
    part.values = calloc((size_t)padded[0] * padded[1] * padded[2], sizeof(double));
    return part;
}

/* Sets each element to `scale` times its index in the array, and says whether all held that already. */
static int number(const Part *part, double scale) {
    int same = 1, ghosts = part->ghosts;
    for (long i = 0; i < part->length[0]; i++) {
        for (long j = 0; j < part->length[1]; j++) {
            long row = (i + ghosts) * (part->length[1] + 2 * ghosts) + j + ghosts;
            long line = (part->first[0] + i * part->step[0]) * part->side + part->first[1] + j * part->step[1];
            double *values = part->values + row * (part->length[2] + 2 * ghosts) + ghosts;
            for (long k = 0; k < part->length[2]; k++) {
                double value = scale * (line * part->side + part->first[2] + k * part->step[2]);
                same &= values[k] == value;
                values[k] = value;
            }
        }
    }
    return same;
}

static int file_is_right(int side) {
    FILE *file = fopen(NAME, "rb");
    double values[4096];
    long index = 0, wrong = !file;
    for (size_t got; file && (got = fread(values, sizeof *values, 4096, file));)
        for (size_t i = 0; i < got; i++) wrong += values[i] != index++;
    if (file) fclose(file);
    return !wrong && index == (long)side * side * side;
}

static double timed(const char *action, const Part *part) {
    MPI_File file;
    int collective = strstr(action, "_all") != NULL, count = part->length[0] * part->length[1] * part->length[2];
    MPI_Datatype type = part->ghosts ? part->in_memory : MPI_DOUBLE;
    if (part->ghosts) count = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    double time = MPI_Wtime();
    MPI_File_open(MPI_COMM_WORLD, NAME, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_DOUBLE, part->in_file, "native", MPI_INFO_NULL);
    for (long call = 0, writes = strstr(action, "write") != NULL; call < part->calls; call++) {
        int first = count * call / part->calls, items = count * (call + 1) / part->calls - first;
        double *values = part->values + first;
        if (writes)
            (collective ? MPI_File_write_all : MPI_File_write)(file, values, items, type, MPI_STATUS_IGNORE);
        else
            (collective ? MPI_File_read_all : MPI_File_read)(file, values, items, type, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
    time = MPI_Wtime() - time;
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return time;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void run(const char *name) {
    char action[16], shape[16];
    int side, calls = 1;
    if (sscanf(name, "%15[^:]:%15[^:]:%d:%d", action, shape, &side, &calls) < 3) {
        fprintf(stderr, "%s is not ACTION:SHAPE:SIDE[:CALLS]\n", name);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int is_new = !strncmp(action, "write", 5), reads = !strncmp(action, "read", 4), right = 1;
    double times[TRIALS];
    Part part = part_of(shape, side, calls);
    number(&part, 1);
    if (!is_new) timed("write_all", &part);
    for (int trial = 0; trial < TRIALS; trial++) {
        if (is_new && me == 0) unlink(NAME);
        if (reads) number(&part, -1);
        times[trial] = timed(action, &part);
    }
    right = reads ? number(&part, 1) : me != 0 || file_is_right(side);
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    qsort(times, TRIALS, sizeof *times, by_value);
    if (me == 0) {
        unlink(NAME);
        right ? printf("%s %.0f\n", name, times[TRIALS / 2] * 1e6) : printf("%s wrong\n", name);
        fflush(stdout);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Type_free(&part.in_file);
    MPI_Type_free(&part.in_memory);
    free(part.values);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i < argc; i++) run(argv[i]);
    MPI_Finalize();
    return 0;
}
