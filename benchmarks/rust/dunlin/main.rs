#[path = "../harness.rs"]
mod harness;

use dunlin::{Comm, Max, Sum, op};

struct Dunlin<'a> {
    world: &'a Comm,
    peer: usize,
}

impl harness::Library for Dunlin<'_> {
    fn rank(&self) -> usize {
        self.world.rank()
    }

    fn barrier(&self) {
        self.world.barrier().unwrap();
    }

    fn max(&self, value: f64) -> f64 {
        self.world.all_reduce(&value, Max).unwrap()
    }

    fn send(&self, data: &[f64]) {
        self.world.send(data, self.peer).unwrap();
    }

    fn receive(&self, room: &mut [f64]) {
        self.world.recv_into(room, self.peer).unwrap();
    }

    fn send_all(&self, data: &[f64], chunk: usize) {
        let mut sends = data.chunks(chunk).map(|data| op::send(data, self.peer));
        self.world.scope(|scope| sends.try_for_each(|send| scope.start(send).map(drop))).unwrap();
    }

    fn receive_all(&self, room: &mut [f64], chunk: usize) {
        let mut receives = room.chunks_mut(chunk).map(|room| op::recv(room, self.peer));
        self.world.scope(|scope| receives.try_for_each(|receive| scope.start(receive).map(drop))).unwrap();
    }

    fn shift(&self, data: &[f64], room: &mut [f64]) {
        self.world.send_recv(data, self.peer, room, self.peer).unwrap();
    }

    fn broadcast(&self, buffer: &mut [f64], root: usize) {
        self.world.broadcast(buffer, root).unwrap();
    }

    fn all_reduce(&self, data: &[f64], room: &mut [f64]) {
        self.world.call(op::all_reduce(data, room, Sum)).unwrap();
    }

    fn all_gather(&self, data: &[f64], room: &mut [f64]) {
        self.world.call(op::all_gather(data, room)).unwrap();
    }

    fn all_to_all(&self, data: &[f64], room: &mut [f64]) {
        self.world.call(op::all_to_all(data, room)).unwrap();
    }
}

fn main() {
    dunlin::launch(2);
    dunlin::run(|world| {
        harness::run(&Dunlin { world, peer: 1 - world.rank() });
        Ok(())
    })
}
