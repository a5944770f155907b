//! The jobs that this one's ranks have spawned, and the job that spawned this one.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::Instant;

use dunlin_job::protocol::Link;
use dunlin_job::spawn::{News, Word};

use super::{OFFSPRING, Supervisor};
use crate::{Failure, spawned};

/// The launcher of a spawned job. The job ends if this is dropped.
pub struct Offspring {
    link: Link,
    /// It has yet to tell the user why.
    pub has_failed: bool,
}

impl Supervisor<'_> {
    pub(super) fn adopt(&mut self, link: Link) {
        let descriptor = link.as_fd().as_raw_fd();
        match self.poller.add(&link, OFFSPRING + descriptor as u64) {
            Ok(()) => _ = self.offspring.insert(descriptor, Offspring { link, has_failed: false }),
            Err(error) => self.fail(Failure::of_launcher(1, format_args!("cannot watch a spawned job: {error}"))),
        }
    }

    pub(super) fn hear_offspring(&mut self, descriptor: RawFd) {
        let Some(offspring) = self.offspring.get_mut(&descriptor) else { return };
        match offspring.link.try_receive() {
            Ok(Some((News::Failed { code, .. }, _))) => {
                offspring.has_failed = true;
                // Ranks that are connected to it end this job themselves.
                self.blemish(Failure { code, rank: None, message: String::new() });
            }
            Ok(Some(_)) => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Ok(None) | Err(_) => {
                // The rank, or a child that it is starting, may still have the descriptor.
                let _ = self.poller.remove(&offspring.link);
                self.offspring.remove(&descriptor);
                self.settle();
            }
        }
    }

    pub(super) fn signal_offspring(&self, signal: i32) {
        self.offspring.values().for_each(|offspring| _ = offspring.link.send(&Word::Signal(signal), &[]));
    }

    pub(super) fn hear_origin(&mut self) {
        let Some(origin) = spawned::origin() else { return };
        match origin.hear() {
            Ok(signal) => signal.into_iter().for_each(|signal| self.take_signal(signal, false)),
            Err(_) => {
                let _ = self.poller.remove(&origin.link);
                self.fault.get_or_insert(Failure { code: 1, rank: None, message: String::new() });
                self.end_by(Instant::now());
            }
        }
    }
}
