! Passes each rank's number round a ring, with the mpi module.
! dunlin run -n 4 ring.f90
program ring
  use mpi
  implicit none
  integer :: rank, ranks, token, total, step, ierror
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  token = rank
  total = 0
  do step = 1, ranks
    call MPI_Sendrecv_replace(token, 1, MPI_INTEGER, modulo(rank + 1, ranks), 0, modulo(rank - 1, ranks), 0, &
      MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    total = total + token
  end do
  if (rank == 0) print '(a, i0)', 'the ranks add up to ', total
  call MPI_Finalize(ierror)
end program
