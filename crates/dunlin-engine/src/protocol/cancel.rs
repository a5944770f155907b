//! Taking back a send or a receive that has not been matched.

use super::send::Queued;
use super::{Arrival, Class, Envelope, Kind, Words, comm_of};
use crate::matching::{Key, NodeId};
use crate::request::Work;
use crate::{CommId, Engine, RequestId};
use dunlin_transport::Peer;

impl Engine {
    pub(crate) fn cancel_receive(&mut self, id: RequestId, node: NodeId) {
        let comm = &mut self.comms[self.requests[id].comm];
        self.posted.remove(&mut comm.lists[Class::Program as usize].posted, node);
        self.on_cancelled(id);
    }

    pub(crate) fn cancel_send(&mut self, id: RequestId) {
        let request = &mut self.requests[id];
        let Work::Send(sending) = &mut request.work else { return };
        if std::mem::replace(&mut sending.cancelling, true) {
            return;
        }
        let (peer, key) = (sending.peer, request.key);
        let outbox = &mut self.links[peer.index()].outbox;
        let unsent = outbox.iter().rposition(|queued| match *queued {
            Queued::Message(_, other) => other == id && request.moved == 0,
            Queued::Control(envelope, _) => envelope.kind() == Kind::OFFER && envelope.token == id.0,
        });
        match unsent.and_then(|at| outbox.remove(at)) {
            Some(_) => self.on_cancelled(id),
            None => {
                self.send_control(peer, Envelope { key, ..Envelope::control(Kind::CANCEL, 0, id.0) }, Words::default())
            }
        }
    }

    /// If the message is not here, it has been matched, and its sender completes in the usual way.
    pub(super) fn on_cancel(&mut self, peer: Peer, key: Key, token: u32) {
        let node = self.comms.get(comm_of(key.channel).0).and_then(|comm| {
            self.unexpected.newest_first(&comm.lists[Class::Program as usize].unexpected).find(|&node| {
                let arrival = self.unexpected.get(node).1;
                (arrival.peer, arrival.token) == (peer, token)
            })
        });
        if let Some(node) = node {
            self.remove_unexpected(key.channel, node);
        } else if self.strays.extract_if(.., |stray| *stray == (peer, token)).next().is_none() {
            return;
        }
        self.send_control(peer, Envelope::control(Kind::CANCELLED, 0, token), Words::default());
    }

    pub(super) fn on_cancelled(&mut self, id: RequestId) {
        if let Work::Send(sending) = std::mem::replace(&mut self.requests[id].work, Work::Cancelled)
            && self.transport.is_remote(sending.peer)
        {
            self.transport.recall(sending.peer, id.0);
        }
        self.complete(id);
    }

    #[cold]
    pub(crate) fn drop_stray(&mut self, arrival: &Arrival) {
        if arrival.token != 0 {
            self.strays.push((arrival.peer, arrival.token));
        }
    }

    /// Forgets the messages that a communicator never received.
    pub(crate) fn drop_unexpected(&mut self, comm: CommId) {
        for class in [Class::Program, Class::Collective] {
            while let Some(node) = self.comms[comm].lists[class as usize].unexpected.head() {
                let (key, arrival) = self.remove_unexpected(class.channel(comm.0), node);
                self.note_leftover(key, &arrival);
                self.note_lost_message(key, &arrival);
                self.drop_stray(&arrival);
            }
        }
    }
}
