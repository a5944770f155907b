use crate::{LENGTHS, around, assert_fails, numbers};
use dunlin::{Comm, ErrorKind, Max, Message, Replace, Result, Sum, Xor};

#[dunlin::test(ranks = [1, 3])]
fn every_epoch_moves_items(world: &Comm) -> Result<()> {
    let ((next, previous), me) = (around(world), world.rank());
    let (targets, origins) = (world.group()?.include([next])?, world.group()?.include([previous])?);
    for len in LENGTHS {
        let (window, mine) = (world.window::<u64>(len + 1)?, numbers(me, len));
        let times = |owner, factor| numbers(owner, len).iter().map(|number| number * factor).collect::<Vec<_>>();
        window.fence(|epoch| epoch.put(&mine, next, 1))?;
        assert_eq!(window.to_vec()?, [vec![0], times(previous, 1)].concat());
        window.expose(&origins, || window.access(&targets, |epoch| epoch.accumulate(Sum, &mine, next, 1)))?;
        let mut seen = vec![0; len];
        window.read_into(&mut seen, 1)?;
        assert_eq!(seen, times(previous, 2));
        world.barrier()?;
        window.lock(next, |epoch| {
            epoch.accumulate(Sum, &mine, next, 1)?;
            epoch.flush()?;
            epoch.get_into(&mut seen, next, 1)
        })?;
        assert_eq!(seen, times(me, 3));
        seen.fill(0);
        window.lock_all(|epoch| epoch.start_get(&mut seen, next, 1))?;
        assert_eq!(seen, times(me, 3));
    }
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn items_with_padding_are_packed(world: &Comm) -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, Message)]
    struct Cell(u8, f64);
    let (me, other) = (world.rank() as u8, 1 - world.rank());
    let window = world.window_from(&vec![Cell(me, 0.5); 2 + world.rank()])?;
    assert_eq!(window.lens(), [2, 3]);
    window.write(&Cell(me, 1.5), 0)?;
    let theirs = window.fence(|epoch| epoch.put(&Cell(9, 2.5), other, 1).and(epoch.get(other, 0)))?;
    assert_eq!((theirs, window.read(1)?), (Cell(1 - me, 1.5), Cell(9, 2.5)));
    Ok(())
}

#[dunlin::test(ranks = 4)]
fn updates_are_atomic(world: &Comm) -> Result<()> {
    let (window, me) = (world.window::<u32>(4)?, world.rank() as u32);
    window.lock_all(|epoch| {
        for _ in 0..50 {
            let mut expected = epoch.fetch(Sum, 1, 0, 0)?;
            while let seen = epoch.compare_and_swap(expected, expected + 1, 0, 0)?
                && seen != expected
            {
                expected = seen;
            }
        }
        epoch.accumulate(Xor, &(1_u32 << me), 0, 1)?;
        epoch.accumulate(Max, &me, 0, 2)?;
        // Each waits for its turn, so the loads must make progress.
        while epoch.load(0, 3)? != me {}
        epoch.accumulate(Replace, &(me + 1), 0, 3)
    })?;
    world.barrier()?;
    assert_eq!(window.to_vec()?, if me == 0 { [400, 15, 3, 4] } else { [0; 4] });
    Ok(())
}

#[dunlin::test(ranks = 2)]
fn a_window_outlasts_its_owners_drop(world: &Comm) -> Result<()> {
    let window = world.window_from(&[7])?;
    if world.rank() == 0 {
        drop(window);
        world.send(&0, 1)?;
        world.recv::<i32>(1).map(drop)
    } else {
        world.recv::<i32>(0)?;
        assert_eq!(window.lock(0, |epoch| epoch.get(0, 0))?, 7);
        world.send(&0, 0)
    }
}

#[dunlin::test(ranks = 2)]
fn mistakes_are_explained(world: &Comm) -> Result<()> {
    let window = world.window::<i32>(2)?;
    let message = "Window::put: items 1..3 are not all among the 2 that rank 0 has";
    assert_fails(window.fence(|epoch| epoch.put(&[1, 2], 0, 1)), ErrorKind::RmaRange, message);
    let message = "Window::lock: target 5 is not in the window, which has ranks 0 to 1";
    assert_fails(window.lock(5, |_| Ok(())), ErrorKind::Rank, message);
    let nested = window.lock_shared(0, |_| window.lock_shared(1, |inner| inner.get(0, 0)));
    assert_fails(nested, ErrorKind::RmaSync, "Window::get: this epoch has locked rank 1, not 0");
    let refusal = if world.rank() == 0 { world.window::<u8>(1).map(drop) } else { world.window::<f32>(1).map(drop) };
    let messages = [
        "window: this rank's items are u8, but rank 1's are not",
        "window: this rank's items are f32, but rank 0's are not",
    ];
    assert_fails(refusal, ErrorKind::Type, messages[world.rank()]);
    assert_eq!(world.window::<u64>(world.rank() * usize::MAX).unwrap_err().kind(), ErrorKind::NoMem);
    Ok(())
}
