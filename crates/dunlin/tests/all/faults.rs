//! A fault in one rank ends the job with its message, although the others wait for it.

use dunlin::{Comm, Result, Sum, op};
use std::panic;

fn fail_in_rank_1(world: &Comm, fail: impl FnOnce()) -> Result<()> {
    if world.rank() == 1 {
        fail();
    }
    world.recv::<u8>(1).map(drop)
}

#[dunlin::test(ranks = 3)]
#[should_panic(expected = "rank 1: panicked at crates/dunlin/tests/all/faults.rs")]
fn a_panic_names_its_rank_and_place(world: &Comm) -> Result<()> {
    fail_in_rank_1(world, || panic!("boom"))
}

#[dunlin::test(ranks = 3)]
#[should_panic(expected = ": in another thread")]
fn a_panic_in_any_thread_counts(world: &Comm) -> Result<()> {
    fail_in_rank_1(world, || drop(std::thread::spawn(|| panic!("in another thread")).join()))
}

#[dunlin::test(ranks = 3)]
#[should_panic(expected = "(exit status: 7):\nrank 1: no input")]
fn abort_sets_the_exit_code(world: &Comm) -> Result<()> {
    fail_in_rank_1(world, || world.abort(7, "no input"))
}

#[dunlin::test(ranks = 3)]
#[should_panic(expected = "send: destination 9 is not in")]
fn a_returned_error_ends_the_job(world: &Comm) -> Result<()> {
    if world.rank() == 1 { world.send(&0, 9) } else { world.barrier() }
}

#[dunlin::test(ranks = 2)]
#[should_panic(expected = "rank 1: panicked while operations were under way")]
fn nothing_unwinds_out_of_a_scope(world: &Comm) -> Result<()> {
    let unwind = || {
        let mut room = [0; 100];
        world.scope::<()>(|scope| {
            scope.start(op::recv(&mut room, 0))?;
            panic::resume_unwind(Box::new("this passes the hook by"))
        })
    };
    fail_in_rank_1(world, || drop(panic::catch_unwind(panic::AssertUnwindSafe(unwind))))
}

#[dunlin::test(ranks = 2)]
#[should_panic(expected = "panicked while operations were under way")]
fn nothing_unwinds_out_of_a_reduction(world: &Comm) {
    drop(panic::take_hook());
    let unwind = || world.all_reduce(&1, |_: i32, _| panic!("with no hook"));
    drop(panic::catch_unwind(panic::AssertUnwindSafe(unwind)));
}

#[dunlin::test(ranks = 2)]
fn a_reduction_may_use_a_communicator(world: &Comm) -> Result<()> {
    thread_local!(static ALONE: std::cell::OnceCell<Comm> = const { std::cell::OnceCell::new() });
    ALONE.with(|alone| alone.set(world.alone().unwrap()).unwrap());
    let add = |a: u8, b: u8| ALONE.with(|alone| alone.get().unwrap().all_reduce(&f32::from(a + b), Sum).unwrap() as u8);
    assert_eq!(world.all_reduce(&vec![2; 100], add)?, [4; 100]);
    Ok(())
}
