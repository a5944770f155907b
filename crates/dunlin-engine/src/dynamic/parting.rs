//! Ending a link once neither side needs it, and noticing a guest that has died.
//!
//! A side whose last tie goes says so. Whoever has both said and heard that closes the link, so nobody waits for an
//! answer. A side that has said it and then meets the guest again takes it back, and waits for the answer or the link's
//! end; by then both sides know whether a new link is needed.

use super::guests::{State, Tie};
use crate::{CommId, Engine, Mpi, Peer, Result};
use std::time::{Duration, Instant};

/// Between looks for guests that have hung up. A loss counts at the second look, which leaves time for a parting that
/// is under way, and for the guest's launcher to say what happened.
const CHECK_GAP: Duration = Duration::from_millis(50);

const IDLE: u32 = 0;
const RESUME: u32 = 1;
const RESUMED: u32 = 2;

impl Engine {
    /// Lets go of ties, and tells each guest to which there is then none.
    #[inline(never)]
    pub(crate) fn untie(&mut self, ties: impl IntoIterator<Item = Tie>) {
        for peer in ties.into_iter().map(|tie| *tie) {
            if !self.guest(peer).is_tied() {
                self.say_idle(peer);
            }
        }
    }

    fn say_idle(&mut self, peer: Peer) {
        if self.guest(peer).state == State::Linked {
            self.send_parting(peer, IDLE);
            self.guest_mut(peer).state = State::Idle;
            if self.guest(peer).is_idle {
                self.close(peer);
            }
        }
    }

    /// The link goes a little later, since one of its frames may be in use.
    fn close(&mut self, peer: Peer) {
        self.guest_mut(peer).state = State::Closing;
        self.outside.guests.closing.push(peer);
        self.events += 1;
    }

    pub(crate) fn on_parting(&mut self, peer: Peer, word: u32) {
        let guest = self.guest_mut(peer);
        match (word, guest.state) {
            (_, State::Closing) => {}
            (IDLE, State::Idle | State::Resuming) => self.close(peer),
            (IDLE, _) => {
                guest.is_idle = true;
                if !guest.is_tied() {
                    self.say_idle(peer);
                }
            }
            (RESUME, _) => {
                guest.is_idle = false;
                self.send_parting(peer, RESUMED);
            }
            _ => guest.state = State::Linked,
        }
        self.events += 1;
    }

    fn dismiss_closing(&mut self) {
        while let Some(peer) = self.outside.guests.closing.pop() {
            self.dismiss(peer);
        }
    }

    /// For a rank that has nothing else to do.
    #[inline]
    pub(crate) fn tend_guests(&mut self) {
        if self.outside.guests.linked > 0 {
            self.look_after_guests();
        }
    }

    #[inline(never)]
    fn look_after_guests(&mut self) {
        self.dismiss_closing();
        let guests = &mut self.outside.guests;
        if guests.checked_at.is_some_and(|time| time.elapsed() < CHECK_GAP) {
            return;
        }
        guests.checked_at = Some(Instant::now());
        let lost_before = std::mem::take(&mut guests.lost);
        for peer in self.transport.hung_up().into_iter().chain(lost_before.iter().copied()) {
            let guest = self.guest(peer);
            if guest.state != State::Linked || !guest.is_tied() {
                self.dismiss(peer);
            } else if lost_before.contains(&peer) {
                self.give_up(&format!(
                    "rank {} of a connected job has failed, or cannot be reached",
                    guest.identity.rank
                ));
            } else {
                self.outside.guests.lost.push(peer);
            }
        }
    }

    /// Ends this job because of another.
    pub(super) fn give_up(&self, message: &str) -> ! {
        match self.outside.offspring.iter().find_map(|offspring| offspring.failure()) {
            Some(code) => self.job.abort(code.into(), message),
            None => self.job.abort_for_other_job(message),
        }
    }
}

impl Mpi {
    /// Afterwards each of these guests either has a link that stays, or has none on either side.
    pub(super) fn resume(&mut self, ties: &[Tie]) {
        for peer in ties.iter().map(|tie| **tie) {
            if self.guest(peer).state == State::Idle {
                self.guest_mut(peer).state = State::Resuming;
                self.send_parting(peer, RESUME);
            }
        }
        self.wait_until(|engine| {
            engine.dismiss_closing();
            ties.iter().all(|tie| engine.guest(**tie).state != State::Resuming)
        });
    }

    pub(super) fn part_from_all(&mut self) {
        for peer in (self.job.size()..self.links.len() as u32).map(Peer) {
            self.say_idle(peer);
        }
        self.wait_until(|engine| {
            engine.dismiss_closing();
            engine.outside.guests.linked == 0
        });
    }

    /// Frees a communicator once all its members have finished with it.
    pub fn disconnect(&mut self, comm: CommId) -> Result<()> {
        if comm != CommId::WORLD && comm != CommId::SELF {
            self.barrier(comm)?;
        }
        self.free_comm(comm)?;
        // The program may stay away from MPI for long, and its guests cannot finish until they have heard.
        self.block_on(true, |engine| !engine.backlog.iter().any(|&peer| engine.owes_parting(peer)));
        self.dismiss_closing();
        Ok(())
    }
}

impl Engine {
    fn owes_parting(&self, peer: Peer) -> bool {
        self.is_guest(peer) && self.guest(peer).state == State::Idle
    }
}
