! Each rank receives first.
program ring
  use mpi_f08
  implicit none
  integer :: rank, ranks, word
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Recv(word, 1, MPI_INTEGER, mod(rank + 1, ranks), 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! @ring
  call MPI_Finalize()
end program
