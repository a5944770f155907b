#include <iostream>
#include <mpi.h>

int main() {
    int rank;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::cout << "C++ rank " << rank << std::endl;
    return MPI_Finalize();
}
