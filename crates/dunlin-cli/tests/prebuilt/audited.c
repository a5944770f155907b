/* Says whether it runs with an auditor. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    MPI_Init(NULL, NULL);
    puts(getenv("LD_AUDIT") ? "yes" : "no");
    return MPI_Finalize();
}
