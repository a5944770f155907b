! Windows, files and spawning in mpi_f08, with sections and callbacks.
#include "check.h"
module object_callbacks
  use mpi_f08
  use iso_c_binding
  implicit none
  type(MPI_File) :: failed_file
contains
  subroutine on_file_error(file, code)
    type(MPI_File) :: file
    integer :: code
    if (code /= MPI_SUCCESS) failed_file = file
  end subroutine

  subroutine add_on_write(userbuf, datatype, count, filebuf, position, extra_state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(MPI_ADDRESS_KIND) :: extra_state
    integer, pointer :: memory(:), stored(:)
    call c_f_pointer(userbuf, memory, [position + count])
    call c_f_pointer(filebuf, stored, [count])
    stored = memory(position + 1:) + int(extra_state)
    ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine same_extent(datatype, extent, extra_state, ierror)
    type(MPI_Datatype) :: datatype
    integer(MPI_ADDRESS_KIND) :: extent, extra_state, lb
    integer :: ierror
    CHECK(extra_state == 100)
    call MPI_Type_get_extent(datatype, lb, extent, ierror)
  end subroutine
end module

program objects
  use object_callbacks
  implicit none
  type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  type(MPI_Comm) :: parent
  character(500) :: path
  integer :: me, ranks, next, previous
  call MPI_Init()
  call MPI_Comm_rank(world, me)
  call MPI_Comm_size(world, ranks)
  call MPI_Comm_get_parent(parent)
  next = modulo(me + 1, ranks)
  previous = modulo(me - 1, ranks)
  call get_command_argument(0, path)
  if (parent == MPI_COMM_NULL) then
    call windows()
    call files()
    call partitions()
    call spawning()
  else
    call report_arguments()
  end if
  call MPI_Finalize()
contains
  subroutine windows()
    integer, pointer, asynchronous :: cells(:)
    integer, asynchronous :: a(2, 4)
    integer(MPI_ADDRESS_KIND) :: value
    type(c_ptr) :: base
    type(MPI_Win) :: win
    logical :: flag
    call MPI_Win_allocate(16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, base, win)
    call c_f_pointer(base, cells, [4])
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag)
    CHECK(flag .and. value == transfer(base, value))
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag)
    CHECK(value == 16)
    call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, flag)
    CHECK(value == MPI_WIN_FLAVOR_ALLOCATE)
    a(1, :) = [1, 2, 3, 4] + 10 * me
    a(2, :) = 0
    call MPI_Win_fence(0, win)
    call MPI_Put(a(1, :), 4, MPI_INTEGER, next, 0_8, 4, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(a(1, :), 4, MPI_INTEGER, next, 0_8, 4, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get_accumulate(a(1, :), 4, MPI_INTEGER, a(2, :), 4, MPI_INTEGER, next, 0_8, 4, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    CHECK(all(a(2, :) == 2 * a(1, :)) .and. all(cells == 3 * ([1, 2, 3, 4] + 10 * previous)))
    call MPI_Get(a(2, 4:1:-1), 4, MPI_INTEGER, next, 0_8, 4, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    CHECK(all(a(2, 4:1:-1) == 3 * a(1, :)))
    call MPI_Win_free(win)
  end subroutine

  subroutine files()
    character(*), parameter :: representations(3) = [character(12) :: 'native', 'external32', 'shifted']
    integer, asynchronous :: a(2, 3)
    integer :: plain(3), which, code
    type(MPI_File) :: file
    type(MPI_Request) :: request
    type(MPI_Errhandler) :: handler
    call MPI_Register_datarep('shifted ', MPI_CONVERSION_FN_NULL, add_on_write, same_extent, 100_MPI_ADDRESS_KIND)
    call MPI_File_open(world, trim(path) // '.data  ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
      MPI_INFO_NULL, file)
    a(1, :) = [1, 2, 3] + me
    do which = 1, 3
      call MPI_File_set_view(file, 12_MPI_OFFSET_KIND * me, MPI_INTEGER, MPI_INTEGER, representations(which), MPI_INFO_NULL)
      call MPI_File_write_at_all(file, 0_8, a(1, :), 3, MPI_INTEGER, MPI_STATUS_IGNORE)
      call MPI_File_read_at(file, 0_8, plain, 3, MPI_INTEGER, MPI_STATUS_IGNORE)
      CHECK(all(plain == a(1, :) + merge(100, 0, which == 3)))
      a(2, :) = 0
      call MPI_File_iread_at(file, 0_8, a(2, :), 3, MPI_INTEGER, request)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      CHECK(all(a(2, :) == plain))
    end do
    call MPI_File_create_errhandler(on_file_error, handler)
    call MPI_File_set_errhandler(file, handler)
    call MPI_File_seek(file, -1_MPI_OFFSET_KIND, MPI_SEEK_SET, code)
    CHECK(code /= MPI_SUCCESS .and. failed_file == file)
    call MPI_File_close(file)
    CHECK(file == MPI_FILE_NULL)
  end subroutine

  subroutine partitions()
    integer, asynchronous :: a(2, 4)
    type(MPI_Request) :: requests(2)
    a(1, :) = [1, 2, 3, 4] * (me + 1)
    call MPI_Precv_init(a(2, :), 1, 4_MPI_COUNT_KIND, MPI_INTEGER, previous, 0, world, MPI_INFO_NULL, requests(1))
    call MPI_Psend_init(a(1, :), 2, 2_MPI_COUNT_KIND, MPI_INTEGER, next, 0, world, MPI_INFO_NULL, requests(2))
    call MPI_Startall(2, requests)
    call MPI_Pready_list(2, [1, 0], requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    CHECK(all(a(2, :) == [1, 2, 3, 4] * (previous + 1)))
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine spawning()
    character(8) :: arguments(2, 3), seen(2, 0:1)
    type(MPI_Comm) :: children
    ! Only the root's lists need an end.
    arguments = 'endless'
    if (me == 0) arguments = reshape([character(8) :: ' one', 'three', 'two word', '', '', ''], [2, 3])
    call MPI_Comm_spawn_multiple(2, [path, path], arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, world, &
      children, MPI_ERRCODES_IGNORE)
    call MPI_Allgather(seen, 0, MPI_CHARACTER, seen, 16, MPI_CHARACTER, children)
    CHECK(all(seen(:, 0) == ['one     ', 'two word']) .and. all(seen(:, 1) == ['three', '     ']))
    call MPI_Comm_disconnect(children)
    call MPI_Comm_spawn(path, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, children, MPI_ERRCODES_IGNORE)
    call MPI_Allgather(seen, 0, MPI_CHARACTER, seen, 16, MPI_CHARACTER, children)
    CHECK(all(seen(:, 0) == '') .and. all(MPI_ERRCODES_IGNORE == 0))
    call MPI_Comm_disconnect(children)
  end subroutine

  subroutine report_arguments()
    character(8) :: words(2), nothing
    call get_command_argument(1, words(1))
    call get_command_argument(2, words(2))
    call MPI_Allgather(words, 16, MPI_CHARACTER, nothing, 0, MPI_CHARACTER, parent)
    call MPI_Comm_disconnect(parent)
  end subroutine
end program
