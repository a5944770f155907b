#[path = "../harness.rs"]
mod harness;

use dunlin::{Comm, Epoch, Max, Sum, op};
use harness::{BATCHES, time, value};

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

    fn measure_own(&self, name: &str, words: usize) -> Option<[f64; BATCHES]> {
        let (me, peer, mut steps) = (self.rank(), self.peer, 0.0);
        let (data, mut room): (Vec<_>, _) = ((0..words).map(|index| value(me, index)).collect(), vec![-1.0; words]);
        let window = self.world.window_from(&data).unwrap();
        let locked = |epoch: &Epoch<f64>| match name {
            "get" => time(self, || epoch.get_into(&mut room, peer, 0).unwrap()),
            "accumulate" => time(self, || {
                epoch.accumulate(Sum, &data, peer, 0).and_then(|()| epoch.flush()).unwrap();
                steps += 1.0;
            }),
            "fetch_add" => time(self, || (room[0], steps) = (epoch.fetch(Sum, 1.0, peer, 0).unwrap(), steps + 1.0)),
            _ => panic!("unknown case {name}"),
        };
        let seconds = match name {
            "put_fence" => time(self, || window.fence(|epoch| epoch.put(&data, peer, 0)).unwrap()),
            _ => window.lock_all(|epoch| Ok({ locked }(epoch))).unwrap(),
        };
        self.barrier();
        let own = window.to_vec().unwrap();
        let is_right = |index: usize| match name {
            "get" => room[index] == value(peer, index),
            "put_fence" => own[index] == value(peer, index),
            "accumulate" => own[index] == value(me, index) + steps * value(peer, index),
            _ => room[0] == value(peer, 0) + steps - 1.0,
        };
        (self.max(f64::from(!(0..words).all(is_right))) == 0.0).then_some(seconds)
    }
}

fn main() {
    dunlin::launch(2);
    dunlin::run(|world| {
        harness::run(&Dunlin { world, peer: 1 - world.rank() });
        Ok(())
    })
}
