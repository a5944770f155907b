//! The `dunlin` module's routines, over the functions of `dunlin.h`.
//!
//! Indices of arrays count from 1, and a loop includes its last index. A callback's state is the program's subroutine.

use crate::constants::mpich::SUCCESS;
use crate::numbers::{code_of, finish};

type Any = *mut u8;

unsafe extern "C-unwind" {
    fn Dunlin_Assign(tasks: i32, cost: Any, ranks: i32, speed: Any, owner: Any) -> i32;
    fn Dunlin_Reassign(tasks: i32, cost: Any, ranks: i32, speed: Any, tolerance: f64, owner: Any) -> i32;
    fn Dunlin_Split(items: i32, weight: Any, ranks: i32, speed: Any, counts: Any, displs: Any) -> i32;
    fn Dunlin_Split_c(items: i64, weight: Any, ranks: i32, speed: Any, counts: Any, displs: Any) -> i32;
    fn Dunlin_Split_cyclic(items: i32, block: i32, ranks: i32, counts: Any, displs: Any, order: *mut i32) -> i32;
    fn Dunlin_Speeds(work: Any, state: Any, speed: Any, comm: i32) -> i32;
    fn Dunlin_Comm_split_by_cost(comm: i32, tasks: i32, cost: Any, mine: *mut i32, count: *mut i32, new: Any) -> i32;
    fn Dunlin_Loop_start(first: i64, end: i64, schedule: i32, comm: i32, handle: Any) -> i32;
    fn Dunlin_Loop_next(handle: Any, first: *mut i64, end: *mut i64, flag: Any) -> i32;
    fn Dunlin_Loop_cancel(handle: Any) -> i32;
    fn Dunlin_Map(
        run: Any,
        state: Any,
        tasks: Any,
        count: i64,
        task_size: i32,
        results: Any,
        result_size: i32,
        flags: i32,
        root: i32,
        comm: i32,
    ) -> i32;
    fn Dunlin_Pool_create(
        run: Any,
        state: Any,
        task_size: i32,
        result_size: i32,
        flags: i32,
        root: i32,
        comm: i32,
        pool: Any,
    ) -> i32;
    fn Dunlin_Pool_add(pool: i32, tasks: Any, count: i64) -> i32;
    fn Dunlin_Pool_poll(pool: i32) -> i32;
    fn Dunlin_Pool_run(pool: i32, count: Any) -> i32;
    fn Dunlin_Pool_results(pool: i32, results: Any, capacity: i64) -> i32;
    fn Dunlin_Pool_free(pool: Any) -> i32;
    fn Dunlin_Rebalance(count: i32, time: Any, speed: f64, tolerance: f64, dest: Any, newcount: Any, comm: i32) -> i32;
    fn Dunlin_Migrate(from: Any, count: i32, size: i32, dest: Any, to: Any, room: i32, newcount: Any, comm: i32)
    -> i32;
    fn Dunlin_Migratev(from: Any, count: i32, sizes: Any, dest: Any, to: Any, room: i64, bytes: Any, comm: i32) -> i32;
    fn Dunlin_Aggregator_create(handler: Any, state: Any, item_size: i32, comm: i32, aggregator: Any) -> i32;
    fn Dunlin_Aggregator_push(aggregator: i32, item: Any, dest: i32) -> i32;
    fn Dunlin_Aggregator_flush(aggregator: i32) -> i32;
    fn Dunlin_Aggregator_free(aggregator: Any) -> i32;
}

unsafe extern "C-unwind" fn run_work(work: unsafe extern "C-unwind" fn()) {
    work();
}

type Task = unsafe extern "C-unwind" fn(Any, Any, *mut i32, *mut i32);

unsafe extern "C-unwind" fn run_task(task: Any, result: Any, mut pool: i32, function: Task) -> i32 {
    code_of(|ierror| function(task, result, &mut pool, ierror))
}

type Handler = unsafe extern "C-unwind" fn(Any, *mut i32, *mut i32, *mut i32);

unsafe extern "C-unwind" fn handle(items: Any, mut count: i32, mut source: i32, mut aggregator: i32, handler: Handler) {
    handler(items, &mut count, &mut source, &mut aggregator);
}

/// Passes on the code of a call that has written `count` indices, unless it failed or the program wants none.
unsafe fn counted_from_one(code: i32, indices: *mut i32, count: *const i32) -> i32 {
    if code == SUCCESS && !indices.is_null() {
        (0..*count).for_each(|index| *indices.add(index as usize) += 1);
    }
    code
}

unsafe fn start_loop(first: i64, last: i64, schedule: i32, comm: i32, handle: Any) -> i32 {
    Dunlin_Loop_start(first, last.saturating_add(1).max(first), schedule, comm, handle)
}

/// `store` gets the first and last indices, which make an empty range at the loop's end.
unsafe fn advance_loop(handle: Any, flag: Any, store: impl FnOnce(i64, i64)) -> i32 {
    let (mut first, mut end) = (0, 0);
    let code = Dunlin_Loop_next(handle, &mut first, &mut end, flag);
    store(first, end - 1);
    code
}

/// An argument with no type is passed on by its address.
macro_rules! routines {
    ($($symbol:ident as $name:literal ($($argument:ident $(: $type:ty)?),*) = $call:expr;)*) => {$(
        const _: () = {
            unsafe extern "C-unwind" fn wrapper($($argument: routines!(@type $($type)?),)* ierror: *mut i32) {
                finish($call, ierror);
            }
            entry_points!([$symbol] as $name ($($argument)* ierror) = wrapper);
        };
    )*};
    (@type) => { Any };
    (@type $type:ty) => { $type };
}

routines! {
    dunlin_assign_ as "Dunlin_Assign" (tasks: &i32, cost, ranks: &i32, speed, owner) =
        Dunlin_Assign(*tasks, cost, *ranks, speed, owner);
    dunlin_reassign_ as "Dunlin_Reassign" (tasks: &i32, cost, ranks: &i32, speed, tolerance: &f64, owner) =
        Dunlin_Reassign(*tasks, cost, *ranks, speed, *tolerance, owner);
    dunlin_split_ as "Dunlin_Split" (items: &i32, weight, ranks: &i32, speed, counts, displs) =
        Dunlin_Split(*items, weight, *ranks, speed, counts, displs);
    dunlin_split_c_ as "Dunlin_Split_c" (items: &i64, weight, ranks: &i32, speed, counts, displs) =
        Dunlin_Split_c(*items, weight, *ranks, speed, counts, displs);
    dunlin_split_cyclic_ as "Dunlin_Split_cyclic"
        (items: &i32, block: &i32, ranks: &i32, counts, displs, order: *mut i32) =
        counted_from_one(Dunlin_Split_cyclic(*items, *block, *ranks, counts, displs, order), order, items);
    dunlin_speeds_ as "Dunlin_Speeds" (work, speed, comm: &i32) =
        Dunlin_Speeds(if work.is_null() { work } else { run_work as Any }, work, speed, *comm);
    dunlin_comm_split_by_cost_ as "Dunlin_Comm_split_by_cost"
        (comm: *const i32, tasks: &i32, cost, mine: *mut i32, count: *mut i32, newcomm) =
        counted_from_one(Dunlin_Comm_split_by_cost(*comm, *tasks, cost, mine, count, newcomm), mine, count);

    dunlin_loop_start_ as "Dunlin_Loop_start" (first: &i32, last: &i32, schedule: &i32, comm: &i32, handle_place) =
        start_loop((*first).into(), (*last).into(), *schedule, *comm, handle_place);
    dunlin_loop_start_c_ as "Dunlin_Loop_start" (first: &i64, last: &i64, schedule: &i32, comm: &i32, handle_place) =
        start_loop(*first, *last, *schedule, *comm, handle_place);
    dunlin_loop_next_ as "Dunlin_Loop_next" (handle_place, first: *mut i32, last: *mut i32, flag) =
        advance_loop(handle_place, flag, |from, to| (*first, *last) = (from as i32, to as i32));
    dunlin_loop_next_c_ as "Dunlin_Loop_next" (handle_place, first: *mut i64, last: *mut i64, flag) =
        advance_loop(handle_place, flag, |from, to| (*first, *last) = (from, to));
    dunlin_loop_cancel_ as "Dunlin_Loop_cancel" (handle_place) = Dunlin_Loop_cancel(handle_place);

    dunlin_map_ as "Dunlin_Map"
        (function, tasks, count: &i32, size: &i32, results, result_size: &i32, flags: &i32, root: &i32, comm: &i32) =
        Dunlin_Map(run_task as Any, function, tasks, (*count).into(), *size, results, *result_size, *flags, *root, *comm);
    dunlin_pool_create_ as "Dunlin_Pool_create"
        (function, task_size: &i32, result_size: &i32, flags: &i32, root: &i32, comm: &i32, pool) =
        Dunlin_Pool_create(run_task as Any, function, *task_size, *result_size, *flags, *root, *comm, pool);
    dunlin_pool_add_ as "Dunlin_Pool_add" (pool: &i32, tasks, count: &i32) =
        Dunlin_Pool_add(*pool, tasks, (*count).into());
    dunlin_pool_poll_ as "Dunlin_Pool_poll" (pool: &i32) = Dunlin_Pool_poll(*pool);
    dunlin_pool_run_ as "Dunlin_Pool_run" (pool: &i32, count) = Dunlin_Pool_run(*pool, count);
    dunlin_pool_results_ as "Dunlin_Pool_results" (pool: &i32, results, capacity: &i64) =
        Dunlin_Pool_results(*pool, results, *capacity);
    dunlin_pool_free_ as "Dunlin_Pool_free" (pool) = Dunlin_Pool_free(pool);

    dunlin_rebalance_ as "Dunlin_Rebalance"
        (count: *const i32, time, speed: &f64, tolerance: &f64, dest, newcount, comm: &i32) =
        Dunlin_Rebalance(*count, time, *speed, *tolerance, dest, newcount, *comm);
    dunlin_migrate_ as "Dunlin_Migrate"
        (from, count: *const i32, size: &i32, dest, to, capacity: *const i32, newcount, comm: &i32) =
        Dunlin_Migrate(from, *count, *size, dest, to, *capacity, newcount, *comm);
    dunlin_migratev_ as "Dunlin_Migratev" (from, count: &i32, sizes, dest, to, capacity: &i64, newbytes, comm: &i32) =
        Dunlin_Migratev(from, *count, sizes, dest, to, *capacity, newbytes, *comm);

    dunlin_aggregator_create_ as "Dunlin_Aggregator_create" (handler, item_size: &i32, comm: &i32, aggregator) =
        Dunlin_Aggregator_create(handle as Any, handler, *item_size, *comm, aggregator);
    dunlin_aggregator_push_ as "Dunlin_Aggregator_push" (aggregator: &i32, item, dest: &i32) =
        Dunlin_Aggregator_push(*aggregator, item, *dest);
    dunlin_aggregator_flush_ as "Dunlin_Aggregator_flush" (aggregator: &i32) = Dunlin_Aggregator_flush(*aggregator);
    dunlin_aggregator_free_ as "Dunlin_Aggregator_free" (aggregator) = Dunlin_Aggregator_free(aggregator);
}
