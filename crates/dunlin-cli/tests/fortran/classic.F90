! The mpi module: strings, indices, sentinels and callbacks.
#include "check.h"
program classic
  use mpi
  implicit none
  integer :: e, me, ranks, errors_seen = 0
  integer(MPI_ADDRESS_KIND) :: state
  call MPI_Init(e)
  call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=me, ierror=e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call strings()
  call indices()
  call sentinels()
  call numbers()
  call callbacks()
  call MPI_Finalize(e)
contains
  subroutine strings()
    character(MPI_MAX_OBJECT_NAME) :: name
    character(12) :: value
    integer :: info, length, session
    logical :: flag
    name = repeat('x', len(name))
    call MPI_Comm_set_name(MPI_COMM_SELF, ' my name   ', e)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
    CHECK(name == ' my name' .and. length == 8)
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key ', ' a value  ', e)
    call MPI_Info_get_nthkey(info, 0, value, e)
    CHECK(value == 'key')
    call MPI_Info_get(info, 'other', len(value), value, flag, e)
    CHECK(.not. flag .and. value == 'key')
    length = 0
    call MPI_Info_get_string(info, 'key', length, value, flag, e)
    CHECK(flag .and. length == 7 .and. value == 'key')
    length = 3
    call MPI_Info_get_string(info, 'key', length, value, flag, e)
    CHECK(length == 7 .and. value == 'a v')
    call MPI_Info_get_string(info, 'key', length, value, flag, e)
    CHECK(length == 7 .and. value == 'a value')
    call MPI_Info_get_string(info, 'other', length, value, flag, e)
    CHECK(.not. flag .and. length == 7)
    call MPI_Info_free(info, e)
    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session, e)
    length = len(value)
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, value, e)
    CHECK(value == 'mpi://WORLD')
    call MPI_Session_finalize(session, e)
  end subroutine

  subroutine indices()
    integer :: requests(3), index, count, places(3), statuses(MPI_STATUS_SIZE, 3)
    integer, asynchronous :: got
    requests = MPI_REQUEST_NULL
    call MPI_Waitany(3, requests, index, MPI_STATUS_IGNORE, e)
    CHECK(index == MPI_UNDEFINED)
    call MPI_Irecv(got, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(3), e)
    call MPI_Isend(5, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(1), e)
    call MPI_Waitany(1, requests, index, MPI_STATUS_IGNORE, e)
    CHECK(index == 1)
    call MPI_Waitsome(3, requests, count, places, statuses, e)
    call MPI_F_sync_reg(got)
    CHECK(count == 1 .and. places(1) == 3 .and. statuses(MPI_TAG, 1) == 1 .and. got == 5)
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, e)
    CHECK(all(MPI_STATUS_IGNORE == 0) .and. all(MPI_STATUSES_IGNORE == 0))
  end subroutine

  subroutine sentinels()
    integer, volatile :: number
    integer :: absolute, graph, ins, outs, unused(2)
    integer(MPI_ADDRESS_KIND) :: address(1)
    logical :: weighted
    number = me + 40
    call MPI_Get_address(number, address(1), e)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD, e)
    CHECK(number == 40)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], MPI_UNWEIGHTED, &
      MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, ins, outs, weighted, e)
    CHECK(.not. weighted)
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
    call MPI_Bsend(me, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
    call MPI_Recv(ins, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
    unused = 9
    call MPI_Buffer_detach(unused, outs, e)
    CHECK(ins == me .and. all(unused == 9))
  end subroutine

  subroutine numbers()
    real(selected_real_kind(12)) :: x(2, 2)
    complex :: z
    logical :: everyone
    integer :: of, bytes
    call MPI_Sizeof(x, bytes, e)
    CHECK(bytes == 8)
    call MPI_Type_create_f90_real(12, MPI_UNDEFINED, of, e)
    x = 1
    call MPI_Allreduce(MPI_IN_PLACE, x, 4, of, MPI_SUM, MPI_COMM_WORLD, e)
    call MPI_Allreduce((0., 1.), z, 1, MPI_COMPLEX, MPI_PROD, MPI_COMM_WORLD, e)
    call MPI_Allreduce(me /= 1, everyone, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, e)
    CHECK(all(x == ranks) .and. z == (0., 1.)**ranks .and. .not. everyone)
    CHECK(MPI_Aint_diff(MPI_Aint_add(2_8**40, 3_8), 1_8) == 2_8**40 + 2)
  end subroutine

  subroutine callbacks()
    integer :: handler, request, status(MPI_STATUS_SIZE)
    call MPI_Comm_create_errhandler(on_error, handler, e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, e)
    call MPI_Send(me, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, e)
    CHECK(errors_seen == 1 .and. e /= MPI_SUCCESS)
    state = 0
    call MPI_Grequest_start(query, release, cancel, state, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_F_sync_reg(state)
    CHECK(state == 11 .and. status(MPI_TAG) == 1)
  end subroutine

  subroutine on_error(comm, code)
    integer :: comm, code, class, ierror
    call MPI_Error_class(code, class, ierror)
    if (comm == MPI_COMM_SELF .and. class == MPI_ERR_RANK) errors_seen = errors_seen + 1
  end subroutine

  subroutine cancel(extra, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    logical :: complete
    integer :: ierror
    if (.not. complete) extra = extra + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(extra, status, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: status(MPI_STATUS_SIZE), ierror
    call MPI_Status_set_tag(status, int(extra), ierror)
  end subroutine

  subroutine release(extra, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: ierror
    extra = extra + 10
    ierror = MPI_SUCCESS
  end subroutine
end program
