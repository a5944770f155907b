use dunlin::{Comm, Result, op};

fn borrowed_buffer_outside_a_scope(world: &Comm) -> Result<()> {
    let mut room = [0; 4];
    std::mem::forget(world.start(op::recv(&mut room, 0))?);
    Ok(())
}

fn buffer_that_dies_inside_its_scope(world: &Comm) -> Result<()> {
    world.scope(|scope| {
        let mut room = [0; 4];
        scope.start(op::recv(&mut room, 0))?;
        Ok(())
    })
}

fn buffer_read_while_it_is_received(world: &Comm, room: &mut [i32]) -> Result<i32> {
    world.scope(|scope| {
        std::mem::forget(scope.start(op::recv(&mut *room, 0))?);
        Ok(room[0])
    })
}

fn one_buffer_on_both_sides(world: &Comm, mut data: [i32; 4]) -> Result<()> {
    world.call(op::all_reduce(&data, &mut data, dunlin::Sum)).map(drop)
}

fn persistent_started_twice(world: &Comm) -> Result<()> {
    let mut receive = world.prepare(op::recv(vec![0], 0))?;
    world.scope(|scope| {
        scope.start(&mut receive)?;
        scope.start(&mut receive)?;
        Ok(())
    })
}

fn closure_that_outlives_its_borrow(world: &Comm, modulus: u32) -> Result<()> {
    world.start(op::all_reduce_in_place(vec![1], |a: u32, b: u32| a * b % modulus)).map(std::mem::forget)
}

fn main() {}
