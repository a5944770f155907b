! Every rank waits for a message that none sends.
program stuck
  use mpi_f08
  implicit none
  integer :: x
  call MPI_Init()
  call MPI_Recv(x, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Finalize()
end program
