//! How two ranks prove to each other that they know the job's secret. It does no I/O.
//!
//! The dialler greets, the listener replies, and the dialler confirms; each proof after the first covers the other's
//! fresh number. Two ranks may get this far on several connections at once, so the lower then chooses one.

use crate::Peer;
use crate::net::secret::{Proof, Secret, matches};
use bytemuck::{Pod, Zeroable, bytes_of};

pub type Nonce = [u8; 16];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Greet,
    Reply,
    Confirm,
    Choose,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Claim {
    step: u32,
    from: u32,
    to: u32,
    nonce: Nonce,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Message {
    claim: Claim,
    proof: Proof,
}

/// What to do after a message.
pub struct Outcome {
    pub answer: Option<Message>,
    /// The peer is proved, and has chosen this connection or left the choice to this rank.
    pub complete: bool,
}

pub struct Handshake {
    me: Peer,
    /// Known to a listener only from the greeting on.
    pub peer: Option<Peer>,
    awaited: Step,
    own_nonce: Nonce,
    peer_nonce: Nonce,
}

fn prove(secret: &Secret, claim: &Claim, answered: &Nonce) -> Proof {
    secret.prove(&[b"tcp", bytes_of(claim), answered].concat())
}

impl Handshake {
    pub fn listen(me: Peer, nonce: Nonce) -> Self {
        Self { me, peer: None, awaited: Step::Greet, own_nonce: nonce, peer_nonce: Nonce::default() }
    }

    pub fn dial(me: Peer, peer: Peer, nonce: Nonce) -> Self {
        Self { peer: Some(peer), awaited: Step::Reply, ..Self::listen(me, nonce) }
    }

    pub fn greeting(&self, secret: &Secret) -> Message {
        self.message(secret, Step::Greet)
    }

    /// What the lower rank sends on the one connection that it keeps.
    pub fn choice(&self, secret: &Secret) -> Option<Message> {
        (Some(self.me) < self.peer).then(|| self.message(secret, Step::Choose))
    }

    fn message(&self, secret: &Secret, step: Step) -> Message {
        let to = self.peer.expect("only a known peer is answered").0;
        let claim = Claim { step: step as u32, from: self.me.0, to, nonce: self.own_nonce };
        Message { claim, proof: prove(secret, &claim, &self.peer_nonce) }
    }

    /// `None` if the message is not the next one from a rank of this job, of which there are `ranks`.
    pub fn hear(&mut self, secret: &Secret, ranks: u32, Message { claim, proof }: Message) -> Option<Outcome> {
        let (step, from) = (self.awaited, Peer(claim.from));
        let answered = if step == Step::Greet { Nonce::default() } else { self.own_nonce };
        let is_expected = (claim.step, claim.to) == (step as u32, self.me.0)
            && self.peer.map_or(from.0 < ranks && from != self.me, |peer| peer == from);
        if !(is_expected && matches(&proof, &prove(secret, &claim, &answered))) {
            return None;
        }
        (self.peer, self.peer_nonce) = (Some(from), claim.nonce);
        self.awaited = if step == Step::Greet { Step::Confirm } else { Step::Choose };
        let (answer, complete) = match step {
            Step::Greet => (Some(Step::Reply), false),
            Step::Reply => (Some(Step::Confirm), self.me < from),
            Step::Confirm => (None, self.me < from),
            Step::Choose => (None, true),
        };
        Some(Outcome { answer: answer.map(|step| self.message(secret, step)), complete })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// Runs a handshake through `channel`, and says whether the dialler and the listener completed it.
    fn shake(ranks: [u32; 2], keys: [u8; 2], nonce: u8, mut channel: impl FnMut(&mut Message)) -> [bool; 2] {
        let ([dialler, listener], secrets) = (ranks.map(Peer), keys.map(|key| Secret::new(&[key; 32])));
        let mut sides = [Handshake::dial(dialler, listener, [1; 16]), Handshake::listen(listener, [nonce; 16])];
        let mut flying = std::collections::VecDeque::from([(1, sides[0].greeting(&secrets[0]))]);
        let mut complete = [false; 2];
        while let Some((to, mut message)) = flying.pop_front() {
            channel(&mut message);
            let Some(outcome) = sides[to].hear(&secrets[to], 4, message) else { break };
            complete[to] = outcome.complete;
            let choice = sides[to].choice(&secrets[to]).filter(|_| outcome.complete);
            flying.extend(outcome.answer.into_iter().chain(choice).map(|message| (1 - to, message)));
        }
        complete
    }

    #[test]
    fn only_ranks_with_one_secret_agree() {
        for ranks in [[0, 3], [3, 0]] {
            assert_eq!(shake(ranks, [7, 7], 2, |_| {}), [true; 2]);
            assert_eq!(shake(ranks, [7, 8], 2, |_| {}), [false; 2]);
        }
        assert_eq!(shake([4, 0], [7, 7], 2, |_| {}), [false; 2]);
    }

    #[test]
    fn every_byte_of_every_message_is_checked() {
        for (spoiled, byte) in (0..4).flat_map(|message| (0..size_of::<Message>()).map(move |byte| (message, byte))) {
            let mut count = 0..;
            let spoil = |message: &mut Message| {
                bytemuck::bytes_of_mut(message)[byte] ^= u8::from(count.next() == Some(spoiled));
            };
            assert!(!shake([3, 0], [7, 7], 2, spoil)[0], "byte {byte} of message {spoiled}");
        }
    }

    #[test]
    fn an_old_handshake_does_not_pass_again() {
        let mut old = Vec::new();
        shake([3, 0], [7, 7], 2, |message| old.push(*message));
        let mut old = old.into_iter();
        assert_eq!(shake([3, 0], [7, 7], 3, |message| *message = old.next().unwrap()), [false; 2]);
    }
}
