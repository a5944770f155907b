//! A job whose ranks are threads of this process, on loopback.

use dunlin_transport::{Directory, Header, Medium, Network, Node, Peer, Transport};
use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::sync::{Arc, Barrier, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

/// A test that takes this long has hung.
const LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Plan {
    pub ranks: u32,
    /// Ranks that share memory.
    pub per_node: u32,
    pub medium: Option<Medium>,
    pub interfaces: Vec<String>,
    pub ports: Option<RangeInclusive<u16>>,
    pub patience: Duration,
    /// This rank has another secret than the rest.
    pub outsider: Option<u32>,
}

impl Plan {
    pub fn new(ranks: u32, per_node: u32, medium: Option<Medium>) -> Self {
        let (interfaces, patience) = (Vec::new(), Duration::from_secs(15));
        Self { ranks, per_node, medium, interfaces, ports: None, patience, outsider: None }
    }

    /// Runs `body` as each rank, and returns the failures that the transports reported.
    pub fn run(&self, body: impl Fn(&mut Rank) + Send + Sync + 'static) -> Vec<String> {
        let board = Arc::new(Board {
            cards: (0..self.ranks).map(|_| OnceLock::new()).collect(),
            forged: Mutex::default(),
            failures: Mutex::default(),
            barrier: Barrier::new(self.ranks as usize),
        });
        let memory = || rustix::fs::memfd_create("test", rustix::fs::MemfdFlags::CLOEXEC).unwrap();
        let memories: Arc<[_]> = (0..self.ranks.div_ceil(self.per_node)).map(|_| memory()).collect();
        let (body, (ended, endings)) = (Arc::new(body), mpsc::channel());
        for me in 0..self.ranks {
            let (plan, board, memories, body) = (self.clone(), board.clone(), memories.clone(), body.clone());
            let (rank, ended) = (
                move || {
                    let node = me / plan.per_node;
                    let ranks = &Vec::from_iter((0..plan.ranks).filter(|rank| rank / plan.per_node == node));
                    let memory = Some(memories[node as usize].as_fd());
                    let secret = &[u8::from(plan.outsider == Some(me)); 32];
                    let network = plan.medium.map(|medium| Network {
                        medium: Some(medium),
                        ranks: plan.ranks,
                        secret,
                        interfaces: &plan.interfaces,
                        ports: plan.ports.clone(),
                        one_host: true,
                        patience: plan.patience,
                        directory: Arc::new(Desk(board.clone(), me)),
                    });
                    let node = Node { memory, ranks, me: Peer(me), crowded: false, ancestor: None };
                    body(&mut Rank { transport: Transport::attach(node, network).unwrap(), me, board });
                },
                ended.clone(),
            );
            std::thread::spawn(move || {
                ended.send(std::panic::catch_unwind(std::panic::AssertUnwindSafe(rank)).is_ok())
            });
        }
        for _ in 0..self.ranks {
            assert_eq!(endings.recv_timeout(LIMIT), Ok(true), "{:?}", board.failures.lock().unwrap());
        }
        board.failures.lock().unwrap().clone()
    }

    /// Like `run`, for a job that ends as a rank's does and reports nothing.
    pub fn pass(&self, body: impl Fn(&mut Rank) + Send + Sync + 'static) {
        let failures = self.run(move |rank| {
            body(rank);
            rank.transport.finish_connecting();
            rank.transport.close();
        });
        assert_eq!(failures, [""; 0]);
    }
}

/// Stands in for the launcher.
pub struct Board {
    pub cards: Vec<OnceLock<Vec<u8>>>,
    /// The card that anyone who asks is given instead.
    pub forged: Mutex<Option<Vec<u8>>>,
    pub failures: Mutex<Vec<String>>,
    barrier: Barrier,
}

struct Desk(Arc<Board>, u32);

impl Directory for Desk {
    fn publish(&self, card: &[u8]) -> Result<(), String> {
        self.0.cards[self.1 as usize].set(card.into()).map_err(|_| "published twice".into())
    }

    fn card_of(&self, peer: Peer) -> Result<Vec<u8>, String> {
        let forged = self.0.forged.lock().unwrap().clone();
        Ok(forged.unwrap_or_else(|| self.0.cards[peer.index()].wait().clone()))
    }

    fn host_of(&self, peer: Peer) -> String {
        format!("h{}", peer.0)
    }

    fn fail(&self, message: &str) {
        self.0.failures.lock().unwrap().push(message.into());
    }
}

pub struct Rank {
    pub transport: Transport,
    pub me: u32,
    pub board: Arc<Board>,
}

/// Bytes that differ with `mark` and with their place.
pub fn pattern(mark: u64, len: usize) -> Vec<u8> {
    (0..len as u64).map(|at| (mark + at + (at >> 8) + (at >> 16)) as u8).collect()
}

impl Rank {
    /// Waits for the other ranks without touching the transport, as a rank that computes does.
    pub fn meet(&self) {
        self.board.barrier.wait();
    }

    /// Sends up to `len` bytes of `mark`'s pattern, if there is room.
    pub fn try_send(&mut self, to: u32, mark: u64, len: usize) -> Option<()> {
        let (slot, len) = self.transport.reserve_some(Peer(to), len, 1)?;
        // SAFETY: the slot has `len` bytes.
        unsafe { slot.payload().copy_from(pattern(mark, len).as_ptr(), len) };
        self.transport.commit(Peer(to), slot, [mark, len as u64, 0]);
        Some(())
    }

    /// For a rank to which nothing is being sent.
    pub fn send(&mut self, to: u32, mark: u64, len: usize) {
        self.wait(true, |rank| {
            assert_eq!(rank.transport.poll(), None);
            rank.try_send(to, mark, len)
        });
    }

    pub fn try_take(&mut self) -> Option<(u32, Header, Vec<u8>)> {
        let peer = self.transport.poll()?;
        let frame = self.transport.peek(peer).unwrap();
        // SAFETY: the frame is not yet released.
        let payload = unsafe { std::slice::from_raw_parts(frame.payload, frame.len) }.to_vec();
        self.transport.release(peer, frame);
        Some((peer.0, frame.header, payload))
    }

    /// The sender and the mark of a frame of `try_send`'s.
    pub fn try_receive(&mut self) -> Option<(u32, u64)> {
        let (peer, [mark, len, _], payload) = self.try_take()?;
        assert!(payload == pattern(mark, len as usize));
        Some((peer, mark))
    }

    pub fn receive(&mut self) -> (u32, u64) {
        self.wait(false, Self::try_receive)
    }

    /// Sleeps between all tries, so that a lost wake-up hangs.
    pub fn wait<T>(&mut self, for_space: bool, mut attempt: impl FnMut(&mut Self) -> Option<T>) -> T {
        let mut outcome = attempt(self);
        loop {
            if let Some(outcome) = outcome {
                return outcome;
            }
            let sleep = self.transport.prepare_sleep(for_space);
            outcome = attempt(self);
            if outcome.is_none() {
                // SAFETY: the transport outlives the call.
                unsafe { sleep.wait(std::time::Duration::from_secs(3600)) };
            }
            self.transport.end_sleep();
        }
    }

    /// Polls until something holds for which no wake-up is promised.
    pub fn poll_until(&mut self, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(self.transport.poll().is_none() && start.elapsed() < LIMIT);
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}
