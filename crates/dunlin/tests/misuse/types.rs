use dunlin::{Comm, Message, op};

#[derive(Clone, Copy, Message)]
struct Pointer(&'static u8);

fn main() {}

fn misuse(world: &Comm, mut text: String) {
    let _ = world.recv_into(&mut text, 0);
    let _ = world.call(op::recv(0, 0));
    let _ = world.call(op::all_gather(&0_u8, &mut [0_f32; 2]));
    let _ = world.all_reduce(&'a', dunlin::Sum);
    let _ = world.send(&0, dunlin::AnyRank);
}
