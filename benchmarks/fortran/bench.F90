! Times a ping-pong and an Allreduce from C and from each Fortran interface. They take turns within one job, so all
! meet the same placement and noise.
#define LOOPS \
  do i = 1, rounds; \
    if (.not. pingpong) then; \
      call MPI_Allreduce(a, b, n, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierror); \
    else if (rank < 2) then; \
      if (rank == 0) call MPI_Send(a, n, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD, ierror); \
      call MPI_Recv(b, n, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror); \
      if (rank == 1) call MPI_Send(a, n, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, ierror); \
    end if; \
  end do

subroutine with_mpi(pingpong, rank, rounds, n, a, b)
  use mpi
  logical :: pingpong
  integer :: rank, rounds, n, i, ierror
  real(8) :: a(n), b(n)
  LOOPS
end subroutine

subroutine with_mpi_f08(pingpong, rank, rounds, n, a, b)
  use mpi_f08
  logical :: pingpong
  integer :: rank, rounds, n, i, ierror
  real(8) :: a(n), b(n)
  LOOPS
end subroutine

program bench
  use mpi_f08
  implicit none
  external :: with_c, with_mpi, with_mpi_f08
  integer, parameter :: samples = 201, sizes(3) = [1, 128, 131072], rounds(3) = [2000, 500, 3]
  character(*), parameter :: names(2) = ['ping-pong', 'Allreduce']
  real(8) :: a(maxval(sizes)), b(maxval(sizes)), times(samples, 3), start
  save :: a, b
  integer :: rank, ranks, which, size, sample, turn, language
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks < 2) error stop 'this needs two ranks or more'
  a = 1
  if (rank == 0) print '(a9, 4a10)', 'call', 'bytes', 'C (us)', 'mpi / C', 'f08 / C'
  do which = 1, 2
    do size = 1, 3
      do sample = 1, samples
        do turn = 1, 3
          language = 1 + modulo(turn + sample, 3)
          call MPI_Barrier(MPI_COMM_WORLD)
          start = MPI_Wtime()
          if (language == 1) call with_c(which == 1, rank, rounds(size), sizes(size), a, b)
          if (language == 2) call with_mpi(which == 1, rank, rounds(size), sizes(size), a, b)
          if (language == 3) call with_mpi_f08(which == 1, rank, rounds(size), sizes(size), a, b)
          ! A ping-pong's time is for one way.
          times(sample, language) = (MPI_Wtime() - start) * 1d6 / rounds(size) / (3 - which)
        end do
      end do
      if (rank == 0) print '(a9, i10, 3f10.3)', names(which), 8 * sizes(size), median(times(:, 1)), &
        median(times(:, 2) / times(:, 1)), median(times(:, 3) / times(:, 1))
    end do
  end do
  call MPI_Finalize()
contains
  real(8) function median(values)
    real(8), intent(in) :: values(samples)
    integer :: i
    median = minval(values, [(2 * count(values <= values(i)) > samples, i = 1, samples)])
  end function
end program
