//! Whether everything that was sent has been received, from counts that the links keep anyway.

use super::Transport;
use crate::Peer;

/// A link's own odd number, so that the amounts on different links do not cancel.
fn weight(from: Peer, to: Peer) -> u64 {
    let stir = |word: u64| (word ^ word >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    stir(stir(stir(!(u64::from(from.0) << 32 | u64::from(to.0))))) | 1
}

impl Transport {
    /// What this rank has sent less what it has received. The balances of a job's ranks add up to zero, wrapping, just
    /// when nothing is on its way. `None` if the transport has work in hand, or a process of another job could send.
    pub fn balance(&self) -> Option<u64> {
        let far = self.remote.as_ref().map_or(Some(Vec::new()), |remote| remote.net.hub().traffic())?;
        let near = self.seated[..self.segment.ranks].iter().map(|&peer| {
            let link = &self.links[peer.index()];
            (peer, link.writer.head(), link.reader.position())
        });
        let balance = near.chain(far).fold(0u64, |balance, (peer, sent, received)| {
            let (sent, received) =
                (sent.wrapping_mul(weight(self.me, peer)), received.wrapping_mul(weight(peer, self.me)));
            balance.wrapping_add(sent).wrapping_sub(received)
        });
        (!self.guests.any()).then_some(balance)
    }
}
