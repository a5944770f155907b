/* Stands for another MPI. A program that reaches it says so. */
#include <stdio.h>
#include <stdlib.h>

int MPI_Init(void) {
    puts("the other MPI");
    exit(0);
}
int MPI_Finalize(void) { return 0; }
int MPI_Comm_size(void) { return 0; }
int MPIX_Comm_revoke(void) { return 0; }
int MPIX_Query_cuda_support(void) { return 1; }
int PMPI_Comm_dup_with_info(void) { return 0; }
