/* Linked to another MPI. With an argument, it first loads that library. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int MPIX_Comm_revoke(MPI_Comm), MPIX_Query_cuda_support(void);

int main(int argc, char **argv) {
    int size;
    if (argc == 2 && !dlopen(argv[1], RTLD_NOW)) return puts(dlerror()), 3;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc == 3) MPIX_Comm_revoke(MPI_COMM_WORLD);
    printf("%d ranks, CUDA %d\n", size, MPIX_Query_cuda_support());
    return MPI_Finalize();
}
