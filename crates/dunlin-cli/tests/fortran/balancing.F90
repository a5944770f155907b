! The dunlin module.
#include "check.h"
module balancing_callbacks
  use dunlin
  implicit none
  integer :: arrived = 0, samples = 0
contains
  subroutine square(task, result, pool, ierror)
    integer :: task, pool, ierror
    real(8) :: result
    result = task**2
    if (task < 0) call Dunlin_Pool_add(pool, task + 1, 1, ierror)
  end subroutine

  subroutine tally(items, count, source, aggregator)
    integer :: count, items(count), source, aggregator
    CHECK(all(items == source) .and. aggregator /= DUNLIN_AGGREGATOR_NULL)
    arrived = arrived + count
  end subroutine

  subroutine sample()
    samples = samples + 1
  end subroutine
end module

program balancing
  use mpi_f08
  use balancing_callbacks
  implicit none
  type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  integer :: me, ranks, i
  call plans()
  call MPI_Init()
  call MPI_Comm_rank(world, me)
  call MPI_Comm_size(world, ranks)
  call loops()
  call tasks()
  call items()
  call MPI_Finalize()
contains
  subroutine plans()
    integer :: owner(3), counts(2), displs(2), order(5)
    integer(8) :: large_counts(2), large_displs(2)
    call Dunlin_Assign(3, [2d0, 1d0, 1d0], 2, owner=owner)
    CHECK(owner(2) == owner(3) .and. owner(1) + owner(2) == 1)
    owner = 0
    call Dunlin_Reassign(3, [1d0, 1d0, 1d0], 2, [2d0, 1d0], 0.01d0, owner)
    CHECK(sum(owner) == 1)
    call Dunlin_Split(9, ranks=2, speed=[1d0, 2d0], counts=counts, displs=displs)
    CHECK(all(counts == [3, 6]) .and. all(displs == [0, 3]))
    call Dunlin_Split(2_8**33, ranks=2, counts=large_counts, displs=large_displs)
    CHECK(all(large_counts == 2_8**32))
    call Dunlin_Split_cyclic(5, 2, 2, counts, displs, order)
    CHECK(all(order == [1, 2, 5, 3, 4]))
  end subroutine

  subroutine loops()
    integer :: loop, first, last, visits(100), mine(1), count
    integer(8) :: large_first, large_last
    real(8) :: speed(ranks)
    type(MPI_Comm) :: team
    logical :: more
    visits = 0
    call Dunlin_Loop_start(1, 100, DUNLIN_SCHEDULE_AUTO, world, loop)
    do
      call Dunlin_Loop_next(loop, first, last, more)
      if (.not. more) exit
      visits(first:last) = visits(first:last) + 1
    end do
    call MPI_Allreduce(MPI_IN_PLACE, visits, 100, MPI_INTEGER, MPI_SUM, world)
    CHECK(all(visits == 1) .and. loop == DUNLIN_LOOP_NULL)
    call Dunlin_Loop_start(2_8**40, 2_8**41, DUNLIN_SCHEDULE_GUIDED, MPI_COMM_SELF%MPI_VAL, loop)
    call Dunlin_Loop_next(loop, large_first, large_last, more)
    CHECK(more .and. large_first == 2_8**40)
    call Dunlin_Loop_cancel(loop)
    call Dunlin_Speeds(sample, speed, world)
    CHECK(samples > 0 .and. abs(sum(speed) - ranks) < 1d-6)
    call Dunlin_Comm_split_by_cost(world, 1, [1d0], mine, count, team)
    CHECK(count == 1 .and. mine(1) == 1 .and. team /= MPI_COMM_NULL)
  end subroutine

  subroutine tasks()
    real(8) :: results(20)
    integer :: pool
    integer(8) :: count
    call Dunlin_Map(square, [(i, i = 1, 20)], 20, 4, results, 8, DUNLIN_POOL_STEALING, 0, world)
    CHECK(me /= 0 .or. all(results == [(i**2, i = 1, 20)]))
    call Dunlin_Pool_create(square, 4, 8, DUNLIN_POOL_MASTER, 0, world, pool)
    if (me == 0) call Dunlin_Pool_add(pool, -3, 1)
    call Dunlin_Pool_run(pool, count)
    if (me == 0) call Dunlin_Pool_results(pool, results, count)
    CHECK(count == 4 .and. (me /= 0 .or. all(results(:4) == [9, 4, 1, 0])))
    call Dunlin_Pool_free(pool)
  end subroutine

  subroutine items()
    integer :: aggregator, held(12), dest(12), count, expected
    integer(8) :: bytes
    call Dunlin_Aggregator_create(tally, 4, world, aggregator)
    do i = 1, 10 * ranks
      call Dunlin_Aggregator_push(aggregator, me, modulo(i, ranks))
    end do
    call Dunlin_Aggregator_flush(aggregator)
    CHECK(arrived == 10 * ranks)
    call Dunlin_Aggregator_free(aggregator)
    held = 7 - me
    count = merge(12, 0, me == 0)
    call Dunlin_Rebalance(count, [(1d0, i = 1, 12)], 1d0, 0d0, dest, expected, world)
    call Dunlin_Migrate(held, count, 4, dest, held, 12, i, world)
    CHECK(i == expected .and. i == 12 / ranks .and. all(held(:i) == 7))
    call Dunlin_Migratev([me], 1, [4], [0], held, 48_8, bytes, world)
    CHECK(bytes == merge(4 * ranks, 0, me == 0))
  end subroutine
end program
