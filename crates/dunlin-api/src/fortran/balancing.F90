
! Load balancing and aggregation, as in dunlin.h. A `comm` is an integer or a type(MPI_Comm).
module dunlin
  implicit none
  integer(4), parameter :: DUNLIN_LOOP_NULL = 0, DUNLIN_POOL_NULL = 0, DUNLIN_AGGREGATOR_NULL = 0
  integer(4), parameter :: DUNLIN_SCHEDULE_AUTO = 0, DUNLIN_SCHEDULE_GUIDED = 1, DUNLIN_SCHEDULE_FACTORING = 2, &
    DUNLIN_SCHEDULE_ADAPTIVE = 3
  integer(4), parameter :: DUNLIN_POOL_STEALING = 0, DUNLIN_POOL_MASTER = 1, DUNLIN_POOL_PROGRESS_BAR = 2

  interface Dunlin_Split
    subroutine Dunlin_Split(items, weight, ranks, speed, counts, displs, ierror)
      integer(4), intent(in) :: items, ranks
      real(8), optional, intent(in) :: weight(*), speed(*)
      integer(4) :: counts(*), displs(*)
@end
    subroutine Dunlin_Split_c(items, weight, ranks, speed, counts, displs, ierror)
      integer(8), intent(in) :: items
      integer(4), intent(in) :: ranks
      real(8), optional, intent(in) :: weight(*), speed(*)
      integer(8) :: counts(*), displs(*)
@end
  end interface

  ! As in a DO loop, `last` is included.
  interface Dunlin_Loop_start
    subroutine Dunlin_Loop_start(first, last, schedule, comm, loop, ierror)
      integer(4), intent(in) :: first, last, schedule
      type(*), intent(in) :: comm
      integer(4), intent(out) :: loop
@end
    subroutine Dunlin_Loop_start_c(first, last, schedule, comm, loop, ierror)
      integer(8), intent(in) :: first, last
      integer(4), intent(in) :: schedule
      type(*), intent(in) :: comm
      integer(4), intent(out) :: loop
@end
  end interface
  interface Dunlin_Loop_next
    subroutine Dunlin_Loop_next(loop, first, last, flag, ierror)
      integer(4), intent(inout) :: loop
      integer(4), intent(out) :: first, last
      logical(4), intent(out) :: flag
@end
    subroutine Dunlin_Loop_next_c(loop, first, last, flag, ierror)
      integer(4), intent(inout) :: loop
      integer(8), intent(out) :: first, last
      logical(4), intent(out) :: flag
@end
  end interface

  interface
    subroutine Dunlin_Assign(tasks, cost, ranks, speed, owner, ierror)
      integer(4), intent(in) :: tasks, ranks
      real(8), intent(in) :: cost(*)
      real(8), optional, intent(in) :: speed(*)
      integer(4) :: owner(*)
@end
    subroutine Dunlin_Reassign(tasks, cost, ranks, speed, tolerance, owner, ierror)
      integer(4), intent(in) :: tasks, ranks
      real(8), intent(in) :: cost(*), tolerance
      real(8), optional, intent(in) :: speed(*)
      integer(4) :: owner(*)
@end
    subroutine Dunlin_Split_cyclic(items, block, ranks, counts, displs, order, ierror)
      integer(4), intent(in) :: items, block, ranks
      integer(4) :: counts(*), displs(*)
      integer(4), optional :: order(*)
@end
    subroutine Dunlin_Speeds(work, speed, comm, ierror)
      external :: work
      optional :: work
      real(8) :: speed(*)
      type(*), intent(in) :: comm
@end
    subroutine Dunlin_Comm_split_by_cost(comm, tasks, cost, mine, count, newcomm, ierror)
      type(*), intent(in) :: comm
      integer(4), intent(in) :: tasks
      real(8), intent(in) :: cost(*)
      integer(4) :: mine(*)
      integer(4), intent(out) :: count
      type(*) :: newcomm
@end
    subroutine Dunlin_Loop_cancel(loop, ierror)
      integer(4), intent(inout) :: loop
@end
    subroutine Dunlin_Map(function, tasks, count, task_size, results, result_size, flags, root, comm, ierror)
      external :: function
@any tasks results
      integer(4), intent(in) :: count, task_size, result_size, flags, root
      type(*), intent(in) :: comm
@end
    subroutine Dunlin_Pool_create(function, task_size, result_size, flags, root, comm, pool, ierror)
      external :: function
      integer(4), intent(in) :: task_size, result_size, flags, root
      type(*), intent(in) :: comm
      integer(4), intent(out) :: pool
@end
    subroutine Dunlin_Pool_add(pool, tasks, count, ierror)
      integer(4), intent(in) :: pool, count
@any tasks
@end
    subroutine Dunlin_Pool_poll(pool, ierror)
      integer(4), intent(in) :: pool
@end
    subroutine Dunlin_Pool_run(pool, count, ierror)
      integer(4), intent(in) :: pool
      integer(8), intent(out) :: count
@end
    subroutine Dunlin_Pool_results(pool, results, capacity, ierror)
      integer(4), intent(in) :: pool
@any results
      integer(8), intent(in) :: capacity
@end
    subroutine Dunlin_Pool_free(pool, ierror)
      integer(4), intent(inout) :: pool
@end
    subroutine Dunlin_Rebalance(count, time, speed, tolerance, dest, newcount, comm, ierror)
      integer(4), intent(in) :: count
      real(8), intent(in) :: time(*), speed, tolerance
      integer(4) :: dest(*)
      integer(4), intent(out) :: newcount
      type(*), intent(in) :: comm
@end
    subroutine Dunlin_Migrate(sendbuf, count, size, dest, recvbuf, capacity, newcount, comm, ierror)
@any sendbuf recvbuf
      integer(4), intent(in) :: count, size, dest(*), capacity
      integer(4) :: newcount
      type(*), intent(in) :: comm
@end
    subroutine Dunlin_Migratev(sendbuf, count, sizes, dest, recvbuf, capacity, newbytes, comm, ierror)
@any sendbuf recvbuf
      integer(4), intent(in) :: count, sizes(*), dest(*)
      integer(8), intent(in) :: capacity
      integer(8), intent(out) :: newbytes
      type(*), intent(in) :: comm
@end
    subroutine Dunlin_Aggregator_create(handler, item_size, comm, aggregator, ierror)
      external :: handler
      integer(4), intent(in) :: item_size
      type(*), intent(in) :: comm
      integer(4), intent(out) :: aggregator
@end
    subroutine Dunlin_Aggregator_push(aggregator, item, dest, ierror)
      integer(4), intent(in) :: aggregator, dest
@any item
@end
    subroutine Dunlin_Aggregator_flush(aggregator, ierror)
      integer(4), intent(in) :: aggregator
@end
    subroutine Dunlin_Aggregator_free(aggregator, ierror)
      integer(4), intent(inout) :: aggregator
@end
  end interface
end module
