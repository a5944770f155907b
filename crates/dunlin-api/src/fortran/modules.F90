! The wrappers compile this file for each compiler that they meet.

! Dunlin reads the array descriptors of these compilers.
#if (defined(__GFORTRAN__) && __GNUC__ >= 9) || defined(__flang__)
#define DESCRIPTORS 1
#else
#define DESCRIPTORS 0
#endif

! gfortran passes a copy of a section such as p(:)%x, unless the procedure is bound to C.
#if defined(__GFORTRAN__) && __GNUC__ >= 12
#define UNCOPIED(label) bind(C, name=label)
#define ALSO_UNCOPIED(label) , bind(C, name=label)
#else
#define UNCOPIED(label)
#define ALSO_UNCOPIED(label)
#endif

! This module and the next have MPICH's names, since libmpifort has their procedures and data by those names.
module mpi_f08_types
  implicit none
  type, bind(C) :: MPI_Status
    integer(4) :: MPI_internal(2), MPI_SOURCE, MPI_TAG, MPI_ERROR
  end type
@types
contains
@comparisons
end module

module mpi_f08_compile_constants
  use mpi_f08_types
  implicit none
@typed_handles
end module

module dunlin_mpi_numbers
  implicit none
@numbers
end module

module dunlin_mpi_sentinels
  use dunlin_mpi_numbers, only: MPI_STATUS_SIZE
  implicit none
@sentinels
end module

module dunlin_mpi_sizeof
  implicit none
  private
  public :: MPI_Sizeof, PMPI_Sizeof
  interface MPI_Sizeof
#if DESCRIPTORS
    subroutine MPI_Sizeof_f08ts(x, size, ierror)
      type(*), intent(in) :: x(..)
      integer(4), intent(out) :: size
      integer(4), optional, intent(out) :: ierror
    end
#else
    module procedure MPI_Sizeof_f08ts
#endif
  end interface
  interface PMPI_Sizeof
    procedure MPI_Sizeof_f08ts
  end interface
#if !DESCRIPTORS
contains
  subroutine MPI_Sizeof_f08ts(x, size, ierror)
    class(*), intent(in) :: x(..)
    integer(4), intent(out) :: size
    integer(4), optional, intent(out) :: ierror
    size = storage_size(x) / 8
    if (present(ierror)) ierror = 0
  end subroutine
#endif
end module

module mpi
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_f08_types
  use dunlin_mpi_numbers
  use dunlin_mpi_sentinels
  use dunlin_mpi_sizeof
  implicit none
  private :: c_ptr
  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false., MPI_ASYNC_PROTECTS_NONBLOCKING = .false.
@integer_handles
@callbacks
  interface
    subroutine MPI_F_sync_reg(buf)
@any buf
    end
  end interface
  procedure(MPI_F_sync_reg) :: PMPI_F_sync_reg
@mpi
end module

module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_f08_types
  use mpi_f08_compile_constants
  use dunlin_mpi_numbers
  use dunlin_mpi_sentinels, only: MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC, MPI_ERRCODES_IGNORE, &
    MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY, MPI_ARGV_NULL, MPI_ARGVS_NULL
  use dunlin_mpi_sizeof
  implicit none
  private :: c_ptr
  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = DESCRIPTORS == 1, MPI_ASYNC_PROTECTS_NONBLOCKING = DESCRIPTORS == 1
  type(MPI_Status), bind(C, name="MPIR_F08_MPI_STATUS_IGNORE_OBJ"), target :: MPI_STATUS_IGNORE
  type(MPI_Status), bind(C, name="MPIR_F08_MPI_STATUSES_IGNORE_OBJ"), target :: MPI_STATUSES_IGNORE(1)

  abstract interface
    subroutine MPI_User_function(invec, inoutvec, len, datatype)
      import
      type(c_ptr), value :: invec, inoutvec
      integer(4) :: len
      type(MPI_Datatype) :: datatype
    end
    subroutine MPI_User_function_c(invec, inoutvec, len, datatype)
      import
      type(c_ptr), value :: invec, inoutvec
      integer(8) :: len
      type(MPI_Datatype) :: datatype
    end
    subroutine MPI_Grequest_query_function(extra_state, status, ierror)
      import
      integer(8) :: extra_state
      type(MPI_Status) :: status
      integer(4) :: ierror
    end
    subroutine MPI_Grequest_free_function(extra_state, ierror)
      integer(8) :: extra_state
      integer(4) :: ierror
    end
    subroutine MPI_Grequest_cancel_function(extra_state, complete, ierror)
      integer(8) :: extra_state
      logical(4) :: complete
      integer(4) :: ierror
    end
    subroutine MPI_Datarep_extent_function(datatype, extent, extra_state, ierror)
      import
      type(MPI_Datatype) :: datatype
      integer(8) :: extent, extra_state
      integer(4) :: ierror
    end
    subroutine MPI_Datarep_conversion_function(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer(4) :: count, ierror
      integer(8) :: position, extra_state
    end
    subroutine MPI_Datarep_conversion_function_c(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer(8) :: count, position, extra_state
      integer(4) :: ierror
    end
  end interface
  procedure(MPI_Datarep_conversion_function) :: MPI_CONVERSION_FN_NULL
  procedure(MPI_Datarep_conversion_function_c) :: MPI_CONVERSION_FN_NULL_C
@object_callbacks

  interface MPI_F_sync_reg
#if DESCRIPTORS
    subroutine MPI_F_sync_reg_f08ts(buf)
      type(*), asynchronous :: buf(..)
    end
#else
    subroutine MPI_F_sync_reg_f08(buf)
@any buf
    end
#endif
  end interface
@mpi_f08
end module
