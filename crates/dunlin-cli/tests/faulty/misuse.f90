! Two ranks make the fault that the argument names.
program misuse
  use mpi_f08
  implicit none
  integer, asynchronous :: words(8) = 0, more(8) = 0
  real :: reals(8)
  integer :: rank, other
  character(16) :: fault
  type(MPI_Request) :: requests(2)
  type(MPI_Comm) :: comm
  type(MPI_Win) :: window

  call get_command_argument(1, fault)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  select case (fault)
  case ("types")
    if (rank == 0) call MPI_Send(words, 8, MPI_INTEGER, 1, 0, MPI_COMM_WORLD) ! @integers
    if (rank == 1) call MPI_Recv(reals, 8, MPI_REAL, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! @reals
  case ("changed", "correct")
    ! The sections interleave.
    call MPI_Isend(words(1::2), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1)) ! @send
    call MPI_Irecv(words(2::2), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
    if (fault == "changed") words(3) = 1
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call MPI_Allreduce(MPI_IN_PLACE, words(1::2), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  case ("overlap")
    call MPI_Irecv(words(1:4), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1)) ! @first
    call MPI_Irecv(words(4:7), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2)) ! @second
    call MPI_Send(more, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD)
    call MPI_Send(more, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  case ("buffered")
    call MPI_Send(more, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD) ! @buffered
    call MPI_Recv(words, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  case ("epoch")
    call MPI_Win_create(words, 32_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window)
    call MPI_Put(more, 1, MPI_INTEGER, other, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, window)
    call MPI_Win_free(window)
  case ("leftovers")
    call MPI_Comm_dup(MPI_COMM_WORLD, comm) ! @comm
    call MPI_Isend(words, 1, MPI_INTEGER, other, 7, MPI_COMM_WORLD, requests(1)) ! @unwanted
  end select
  call MPI_Finalize()
end program
