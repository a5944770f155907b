#[path = "../harness.rs"]
mod harness;

use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::request::multiple_scope;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::*;

struct Rsmpi<'a> {
    world: &'a SimpleCommunicator,
    peer: Process<'a>,
}

impl harness::Library for Rsmpi<'_> {
    fn rank(&self) -> usize {
        self.world.rank() as usize
    }

    fn barrier(&self) {
        self.world.barrier();
    }

    fn max(&self, value: f64) -> f64 {
        let mut greatest = 0.0;
        self.world.all_reduce_into(&value, &mut greatest, SystemOperation::max());
        greatest
    }

    fn send(&self, data: &[f64]) {
        self.peer.send(data);
    }

    fn receive(&self, room: &mut [f64]) {
        self.peer.receive_into_with_tag(room, 0);
    }

    fn send_all(&self, data: &[f64], chunk: usize) {
        multiple_scope(harness::WINDOW, |scope, requests| {
            data.chunks(chunk).for_each(|data| _ = requests.add(self.peer.immediate_send(scope, data)));
            requests.wait_all(&mut Vec::new());
        });
    }

    fn receive_all(&self, room: &mut [f64], chunk: usize) {
        multiple_scope(harness::WINDOW, |scope, requests| {
            for room in room.chunks_mut(chunk) {
                requests.add(self.peer.immediate_receive_into_with_tag(scope, room, 0));
            }
            requests.wait_all(&mut Vec::new());
        });
    }

    fn shift(&self, data: &[f64], room: &mut [f64]) {
        send_receive_into(data, &self.peer, room, &self.peer);
    }

    fn broadcast(&self, buffer: &mut [f64], root: usize) {
        self.world.process_at_rank(root as i32).broadcast_into(buffer);
    }

    fn all_reduce(&self, data: &[f64], room: &mut [f64]) {
        self.world.all_reduce_into(data, room, SystemOperation::sum());
    }

    fn all_gather(&self, data: &[f64], room: &mut [f64]) {
        self.world.all_gather_into(data, room);
    }

    fn all_to_all(&self, data: &[f64], room: &mut [f64]) {
        self.world.all_to_all_into(data, room);
    }
}

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    harness::run(&Rsmpi { world: &world, peer: world.process_at_rank(1 - world.rank()) });
}
