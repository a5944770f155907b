! Array sections in mpi_f08. Each result is compared with that of Fortran's own assignment.
#include "check.h"
module section_operations
  use mpi_f08
  use iso_c_binding
  implicit none
contains
  subroutine add(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(invec, left, [len])
    call c_f_pointer(inoutvec, right, [len])
    if (datatype == MPI_INTEGER) right = left + right
  end subroutine
end module

program sections
  use section_operations
  implicit none
  type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  integer :: me, ranks, next, previous, i
  call MPI_Init()
  call MPI_Comm_rank(world, me)
  call MPI_Comm_size(world, ranks)
  next = modulo(me + 1, ranks)
  previous = modulo(me - 1, ranks)
  CHECK(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING)
  call messages(4)
  call messages(100000)
  call components()
  call pointers()
  call other_elements()
  call collectives(3)
  call collectives(40000)
  call packing()
  call refusals()
  call MPI_Finalize()
contains
  function pattern(rank, n)
    integer, intent(in) :: rank, n
    integer :: pattern(n)
    pattern = [(rank * 1000000 + i, i = 1, n)]
  end function

  subroutine messages(n)
    integer, intent(in) :: n
    integer, allocatable, asynchronous :: a(:), b(:, :), expected(:, :)
    type(MPI_Request) :: requests(2)
    type(MPI_Datatype) :: alternate
    allocate(a(2 * n), b(3, n), expected(3, n), source=0)
    a(1::2) = pattern(me, n)
    expected(2, n:1:-1) = pattern(previous, n)
    call MPI_Irecv(b(2, n:1:-1), n, MPI_INTEGER, previous, 0, world, requests(1))
    call MPI_Isend(a(1::2), int(n, MPI_COUNT_KIND), MPI_INTEGER, next, 0, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    CHECK(all(b == expected))
    ! A datatype with gaps sees the section as if it had none.
    call MPI_Type_vector(n / 2, 1, 2, MPI_INTEGER, alternate)
    call MPI_Type_commit(alternate)
    call MPI_Recv_init(b(1:3:2, :), 1, alternate, previous, 0, world, requests(1))
    call MPI_Send_init(a(1::2), 1, alternate, next, 0, world, requests(2))
    call MPI_Type_free(alternate)
    a = -a
    call MPI_Startall(2, requests)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    expected(1, :n / 2) = -expected(2, n:1:-2)
    CHECK(all(b == expected))
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine components()
    type particle
      real(8) :: mass
      integer :: id
    end type
    type(particle), asynchronous :: p(5)
    type(MPI_Request) :: request
    p = particle(1, 0)
    call MPI_Irecv(p%id, 5, MPI_INTEGER, previous, 1, world, request)
    call MPI_Barrier(world)
    call MPI_Send(pattern(me, 5), 5, MPI_INTEGER, next, 1, world)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    CHECK(all(p%id == pattern(previous, 5)) .and. all(p%mass == 1))
  end subroutine

  ! A pointer to a component has gaps that are not a whole number of elements.
  subroutine pointers()
    type particle
      integer :: id, pair(2)
      real(8) :: mass
    end type
    type(particle), target, asynchronous :: p(5), q(2, 3)
    integer, pointer, asynchronous :: ids(:), grid(:, :)
    type(MPI_Request) :: request
    p = particle(0, 7, 1)
    q = particle(0, 7, 1)
    ids => p%id
    grid => q%id
    call MPI_Sendrecv(pattern(me, 5), 5, MPI_INTEGER, next, 1, ids, 5, MPI_INTEGER, previous, 1, world, MPI_STATUS_IGNORE)
    CHECK(all(p%id == pattern(previous, 5)) .and. all(p%pair(1) == 7))
    call MPI_Irecv(grid, 5, MPI_INTEGER, next, 2, world, request)
    call MPI_Send(ids, 5, MPI_INTEGER, previous, 2, world)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    CHECK(all(reshape(q%id, [6]) == [pattern(me, 5), 0]) .and. all(q%pair(1) == 7))
    call MPI_Allreduce(MPI_IN_PLACE, ids(5:1:-2), 3, MPI_INTEGER, MPI_MIN, world)
    CHECK(all(p(::2)%id == [1, 3, 5]) .and. all(p%pair(1) == 7))
    associate (ids => p%id)
      call MPI_Bcast(ids, 5, MPI_INTEGER, 1, world)
    end associate
    CHECK(all(p%id == pattern(0, 5)) .and. all(p%pair(1) == 7))
    call MPI_Allreduce(MPI_IN_PLACE, p%id, 5, MPI_INTEGER, MPI_SUM, world)
    CHECK(all(p%id == ranks * pattern(0, 5)) .and. all(p%pair(1) == 7))
    ids = pattern(me, 5)
    call broadcast_through(ids, 1)
    CHECK(all(p%id == pattern(1, 5)) .and. all(p%pair(1) == 7))
  end subroutine

  ! Here the compiler cannot know what the pointer points into.
  subroutine broadcast_through(ids, root)
    integer, pointer, intent(in) :: ids(:)
    integer, intent(in) :: root
    call MPI_Bcast(ids, size(ids), MPI_INTEGER, root, world)
  end subroutine

  subroutine other_elements()
    type pair
      integer :: left, right
    end type
    character(4), asynchronous :: words(4)
    type(pair), asynchronous :: pairs(4)
    complex(8), asynchronous :: z(4)
    logical, asynchronous :: flags(4)
    type(MPI_Request) :: requests(4)
    words = merge(['zero', 'one ', 'two ', 'end '], ['....', '....', '....', '....'], me == 0)
    pairs = pair(me, -me)
    z = cmplx(me, 1, 8)
    flags = me == 0
    call MPI_Ibcast(words(::2), 8, MPI_CHARACTER, 0, world, requests(1))
    call MPI_Ibcast(pairs(2::2), 4, MPI_INTEGER, 0, world, requests(2))
    call MPI_Iallreduce(MPI_IN_PLACE, z(::3), 2, MPI_DOUBLE_COMPLEX, MPI_SUM, world, requests(3))
    call MPI_Allreduce_init(MPI_IN_PLACE, flags(::2), 2, MPI_LOGICAL, MPI_LOR, world, MPI_INFO_NULL, requests(4))
    call MPI_Start(requests(4))
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
    call MPI_Request_free(requests(4))
    CHECK(me == 0 .or. all(words == ['zero', '....', 'two ', '....']))
    CHECK(all(pairs%right == [-me, 0, -me, 0]) .and. all(nint(aimag(z)) == [ranks, 1, 1, ranks]))
    CHECK(all(flags(::2)) .and. (flags(2) .eqv. me == 0))
    call MPI_Bcast(words(2::2), 8, MPI_CHARACTER, 0, world)
    CHECK(all(words == ['zero', 'one ', 'two ', 'end ']))
  end subroutine

  subroutine collectives(n)
    integer, intent(in) :: n
    integer, allocatable, asynchronous :: a(:, :), total(:), blocks(:, :, :)
    type(MPI_Request) :: request
    type(MPI_Op) :: ops(2)
    integer :: which, rank
    allocate(a(2, n), total(n), blocks(2, n, 0:ranks - 1), source=0)
    do rank = 0, ranks - 1
      total = total + pattern(rank, n)
    end do
    ops(1) = MPI_SUM
    call MPI_Op_create(add, .true., ops(2))
    do which = 1, 2
      a(1, :) = pattern(me, n)
      call MPI_Iallreduce(a(1, :), a(2, :), n, MPI_INTEGER, ops(which), world, request)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      CHECK(all(a(2, :) == total) .and. all(a(1, :) == pattern(me, n)))
      call MPI_Allreduce(MPI_IN_PLACE, a(1, :), n, MPI_INTEGER, ops(which), world)
      CHECK(all(a(1, :) == total))
      call MPI_Reduce_local(a(1, :), a(2, :), n, MPI_INTEGER, ops(which))
      CHECK(all(a(2, :) == 2 * total))
      blocks(1, :, :) = spread(pattern(me, n), 2, ranks)
      call MPI_Reduce_scatter_block(blocks(1, :, :), a(2, :), n, MPI_INTEGER, ops(which), world)
      CHECK(all(a(2, :) == total))
      call MPI_Scan(blocks(1, :, 0), a(2, :), n, MPI_INTEGER, ops(which), world)
      CHECK(me < ranks - 1 .or. all(a(2, :) == total))
    end do
    call MPI_Alltoall(blocks(1, :, :), n, MPI_INTEGER, blocks(2, :, :), n, MPI_INTEGER, world)
    CHECK(all(blocks(2, :, next) == pattern(next, n)))
    a(1, :) = -pattern(me, n)
    call MPI_Allgatherv(a(1, :), n, MPI_INTEGER, blocks(2, :, :), [(n, i = 1, ranks)], &
      [(n * (ranks - i), i = 1, ranks)], MPI_INTEGER, world)
    CHECK(all(blocks(2, :, ranks - 1) == -pattern(0, n)) .and. all(blocks(1, :, 0) == pattern(me, n)))
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, blocks(1, :, :), n, MPI_INTEGER, world)
    CHECK(all(blocks(1, :, next) == pattern(next, n)))
    call MPI_Bcast(a(1, :), n, MPI_INTEGER, 1, world)
    CHECK(all(a(1, :) == -pattern(1, n)))
  end subroutine

  subroutine packing()
    integer :: a(6), packed(6), b(6), position
    integer(MPI_ADDRESS_KIND) :: place
    a = pattern(0, 6)
    packed = 0
    b = 0
    position = 0
    call MPI_Pack(a(::2), 3, MPI_INTEGER, packed(2::2), 12, position, world)
    CHECK(all(packed == [0, 1, 0, 3, 0, 5]))
    place = 0
    call MPI_Pack_external('external32', a(2::2), 3, MPI_INTEGER, packed(::2), 12_8, place)
    place = 0
    call MPI_Unpack_external('external32', packed(::2), 12_8, place, b(6:1:-2), 3, MPI_INTEGER)
    CHECK(all(b == [0, 6, 0, 4, 0, 2]))
  end subroutine

  subroutine refusals()
    integer :: a(1000), code, class
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Send(a(1:6:2), 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_COUNT)
    call MPI_Buffer_attach(a(::2), 2000, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_BUFFER)
  end subroutine
end program
