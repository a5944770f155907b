/* A small library in the usual style: it talks on a duplicate of the caller's communicator, which it keeps in an
 * attribute and frees when the caller's is freed. */
#include <mpi.h>
#include <stdlib.h>

static int key = MPI_KEYVAL_INVALID, duplicates;

static int release(MPI_Comm comm, int keyval, void *duplicate, void *extra) {
    (void)comm, (void)keyval, (void)extra;
    int code = MPI_Comm_free(duplicate);
    free(duplicate);
    duplicates--;
    return code;
}

static MPI_Comm duplicate_of(MPI_Comm comm) {
    MPI_Comm *duplicate;
    int found;
    if (key == MPI_KEYVAL_INVALID) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &key, NULL);
    MPI_Comm_get_attr(comm, key, &duplicate, &found);
    if (!found) {
        if (!(duplicate = malloc(sizeof *duplicate))) MPI_Abort(comm, 1);
        MPI_Comm_dup(comm, duplicate);
        MPI_Comm_set_attr(comm, key, duplicate);
        duplicates++;
    }
    return *duplicate;
}

double mean(MPI_Comm comm, double value) {
    int size;
    MPI_Comm_size(comm, &size);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, duplicate_of(comm));
    return value / size;
}

int mean_duplicates(void) { return duplicates; }
