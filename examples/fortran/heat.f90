! Heat spreads through a plate, with mpi_f08. Each rank has some rows, and sends its edge rows as array sections.
! dunlin run -n 4 heat.f90
program heat
  use mpi_f08
  implicit none
  integer, parameter :: n = 48
  real(8), allocatable, asynchronous :: t(:, :)
  real(8) :: total
  type(MPI_Comm) :: line
  type(MPI_Request) :: requests(4)
  integer :: rank, ranks, above, below, rows, step

  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks > n) error stop 'there are more ranks than rows'
  call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.false.], .true., line)
  call MPI_Comm_rank(line, rank)
  call MPI_Cart_shift(line, 0, 1, above, below)
  rows = n * (rank + 1) / ranks - n * rank / ranks
  allocate(t(0:rows + 1, 0:n + 1), source=0d0)
  t(:, 0) = 100

  do step = 1, 200
    call MPI_Irecv(t(0, 1:n), n, MPI_DOUBLE_PRECISION, above, 0, line, requests(1))
    call MPI_Irecv(t(rows + 1, 1:n), n, MPI_DOUBLE_PRECISION, below, 0, line, requests(2))
    call MPI_Isend(t(1, 1:n), n, MPI_DOUBLE_PRECISION, above, 0, line, requests(3))
    call MPI_Isend(t(rows, 1:n), n, MPI_DOUBLE_PRECISION, below, 0, line, requests(4))
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
    t(1:rows, 1:n) = (t(0:rows - 1, 1:n) + t(2:rows + 1, 1:n) + t(1:rows, 0:n - 1) + t(1:rows, 2:n + 1)) / 4
  end do

  total = sum(t(1:rows, 1:n))
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, line)
  if (rank == 0) print '(a, f0.6)', 'the mean temperature is ', total / n**2
  call MPI_Comm_free(line)
  call MPI_Finalize()
end program
