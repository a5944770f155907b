/* The C half of mixed.F90. It starts MPI, so Fortran works without its own MPI_Init. */
#include <assert.h>
#include <mpi.h>

void fortran_part(MPI_Fint *comm, MPI_Fint *key, MPI_Aint *address);

static int checks;

void c_checks_sentinels(MPI_Fint *status, MPI_Fint *statuses) {
    assert(status == MPI_F_STATUS_IGNORE && statuses == MPI_F_STATUSES_IGNORE);
    checks++;
}

void c_checks(MPI_Fint *comm, MPI_Fint *key, MPI_F08_status *fortran_status, MPI_F08_status *ignore) {
    MPI_Aint *value;
    MPI_Status status;
    int flag, count;
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &value, &flag);
    assert(flag && *value == 1L << 40);
    MPI_Status_f082c(fortran_status, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    assert(status.MPI_TAG == 3 && count == 8 && ignore == MPI_F08_STATUS_IGNORE);
    checks++;
}

int main(void) {
    MPI_Comm comm;
    int key;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(comm, key, &checks);
    fortran_part(&(MPI_Fint){MPI_Comm_c2f(comm)}, &key, &(MPI_Aint){(MPI_Aint)&checks});
    assert(checks == 2);
    return MPI_Finalize();
}
