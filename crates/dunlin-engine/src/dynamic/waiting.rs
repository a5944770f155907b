//! Waiting for sockets, while the rank's messages go on.

use crate::{Engine, Mpi};
use bytemuck::Pod;
use dunlin_job::socket;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::time::{Duration, Instant};

/// A frame does not end the sleep, so its length is how long a peer may be kept waiting. It grows while none comes.
const FIRST_NAP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(10);
/// Steps between looks at the sockets.
const STEPS: usize = 256;

/// The descriptors that become readable when an attempt can go on.
#[derive(Default)]
pub struct Watched(Vec<RawFd>);

impl Watched {
    pub fn add(&mut self, source: impl AsFd) {
        self.0.push(source.as_fd().as_raw_fd());
    }
}

impl Mpi {
    /// Repeats `attempt` until it gives something.
    pub(super) fn await_sockets<T>(
        &mut self,
        limit: Option<Duration>,
        mut attempt: impl FnMut(&mut Engine, &mut Watched) -> io::Result<Option<T>>,
    ) -> io::Result<T> {
        let (start, mut nap, mut watched) = (Instant::now(), FIRST_NAP, Watched::default());
        loop {
            watched.0.clear();
            if let Some(value) = attempt(self, &mut watched)? {
                return Ok(value);
            }
            if let Some(limit) = limit.filter(|&limit| start.elapsed() > limit) {
                return Err(io::Error::other(format!("there was no answer in {} s", limit.as_secs_f64())));
            }
            let worked = (0..STEPS).take_while(|_| self.step()).count() > 0;
            self.tend_guests();
            self.unlocked(|| socket::await_any(&watched.0, if worked { Duration::ZERO } else { nap }));
            nap = if worked { FIRST_NAP } else { LONGEST_NAP.min(2 * nap) };
        }
    }

    /// Sends a value, and receives the other end's.
    pub(super) fn swap<T: Pod>(&mut self, socket: BorrowedFd<'_>, mut value: T) -> io::Result<T> {
        socket::send_all(socket, bytemuck::bytes_of(&value))?;
        let mut room = bytemuck::bytes_of_mut(&mut value);
        self.await_sockets(None, |_, watched| {
            watched.add(socket);
            Ok(socket::fill(socket, &mut room)?.then_some(()))
        })?;
        Ok(value)
    }
}
