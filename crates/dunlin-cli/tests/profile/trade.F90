! Each of two ranks sends the other three messages.
program trade
  use INTERFACE
  implicit none
  integer :: rank, turn, error
  double precision :: value(1) = 0.5d0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do turn = 1, 3
    call MPI_Send(value, 1, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, error)
    call MPI_Recv(value, 1, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end do
  call MPI_Finalize(error)
end program
