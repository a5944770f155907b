! Shares handles, attributes and sentinels with mixed.c, and wraps a routine as a profiling tool would.
#include "check.h"
module tally
  integer :: barriers = 0
end module

subroutine MPI_Barrier_f08(comm, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  use tally
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  barriers = barriers + 1
  call PMPI_Barrier(comm, ierror)
end subroutine

subroutine classic_sentinels()
  use mpi
  interface
    subroutine c_checks_sentinels(status, statuses) bind(C)
      use iso_c_binding
      integer(c_int) :: status(*), statuses(*)
    end subroutine
  end interface
  call c_checks_sentinels(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
end subroutine

subroutine fortran_part(comm, key, address) bind(C)
  use mpi_f08
  use iso_c_binding
  use tally
  implicit none
  interface
    subroutine c_checks(comm, key, status, ignore) bind(C)
      import
      type(MPI_Comm) :: comm
      integer(c_int) :: key
      type(MPI_Status) :: status, ignore
    end subroutine
  end interface
  type(MPI_Comm) :: comm, copy
  integer(c_int) :: key, own_key
  integer(c_intptr_t) :: address, value
  type(MPI_Status) :: status
  class(*), allocatable :: anything
  logical :: flag
  call MPI_Comm_get_attr(comm, key, value, flag)
  CHECK(flag .and. value == address)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, own_key, 0_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(comm, own_key, 2_MPI_ADDRESS_KIND**40)
  call MPI_Comm_dup(comm, copy)
  CHECK(copy /= comm .and. any([copy, comm] == comm))
  call MPI_Sendrecv_replace(value, 1, MPI_AINT, 0, 3, 0, 3, MPI_COMM_SELF, status)
  call c_checks(copy, own_key, status, MPI_STATUS_IGNORE)
  call classic_sentinels()
  call MPI_Barrier(copy)
  CHECK(barriers == 1)
  allocate(anything, source=copy)
  CHECK(storage_size(anything) == 32)
end subroutine
