//! Looking at a message before receiving it.

use crate::matching::{Key, NodeId};
use crate::protocol::{Arrival, comm_of};
use crate::request::Owner;
use crate::slab::slab_id;
use crate::witness::Subject;
use crate::{CommId, Engine, Mpi, Party, RequestId, Result, Status, Tag, error};
use dunlin_data::Buffer;

slab_id! {
    /// A message that a matched probe has set aside. It fits in 29 bits.
    MessageId, 24, Messages of Option<(Key, Arrival)>
}

impl Mpi {
    #[inline(always)]
    fn look_for(&mut self, pattern: Key, block: bool) -> Option<(NodeId, Status)> {
        let mut found = None;
        let look = |engine: &mut Engine| {
            found = engine.find_unexpected(pattern);
            found.is_some()
        };
        if block {
            self.wait_about(Subject::Message(pattern), look);
        } else if !self.poll_until(look) {
            self.witness.missed = Some(pattern);
        }
        found.map(|node| {
            let (key, arrival) = self.unexpected.get(node);
            let status = Status::of_message(key, arrival.len());
            self.trace_probe(key);
            (node, status)
        })
    }

    /// The status of the message that a receive would get. Unless it may `block`, there may be none.
    #[inline]
    pub fn probe(&mut self, comm: CommId, from: Party, tag: Tag, block: bool) -> Result<Option<Status>> {
        let Some(wanted) = self.wanted(comm, from, tag)? else { return Ok(Some(Status::NULL)) };
        // Left in its ring, the message can go straight to the buffer of the receive that follows.
        if block
            && self.is_first_in_line(wanted.pattern)
            && let Some(peer) = self.linger_for(wanted)
            && let Some((key, size)) = self.peek_message(peer, wanted.pattern)
        {
            self.probed = Some(peer);
            self.trace_probe(key);
            return Ok(Some(Status::of_message(key, size)));
        }
        // Another thread may free the communicator meanwhile.
        self.comms[comm].users += 1;
        let found = self.look_for(wanted.pattern, block);
        self.release_comm(comm);
        Ok(found.map(|found| found.1))
    }

    /// Like [`Self::probe`], but sets the message aside for [`Engine::imrecv`]. `MPI_PROC_NULL`'s has no id.
    pub fn mprobe(
        &mut self,
        comm: CommId,
        from: Party,
        tag: Tag,
        block: bool,
    ) -> Result<Option<(Option<MessageId>, Status)>> {
        let Some(wanted) = self.wanted(comm, from, tag)? else { return Ok(Some((None, Status::NULL))) };
        if !self.messages.has_room(Messages::CAPACITY) {
            return Err(error!(
                NoMem,
                "{} probed messages wait to be received, which is the limit",
                Messages::CAPACITY
            ));
        }
        self.comms[comm].users += 1;
        let Some((node, status)) = self.look_for(wanted.pattern, block) else {
            self.release_comm(comm);
            return Ok(None);
        };
        let message = self.remove_unexpected(wanted.pattern.channel, node);
        Ok(Some((Some(MessageId(self.messages.insert(Some(message)))), status)))
    }
}

impl Engine {
    /// The communicator whose error handler hears of errors in receiving the message.
    pub fn message_comm(&self, message: MessageId) -> Option<CommId> {
        self.messages.get(message.0)?.as_ref().map(|message| comm_of(message.0.channel))
    }

    /// Receives a message that was set aside; `None` is `MPI_MESSAGE_NO_PROC`.
    ///
    /// # Safety
    /// As for [`Self::irecv`].
    pub unsafe fn imrecv(&mut self, message: Option<MessageId>, buffer: Buffer) -> Result<RequestId> {
        self.check_request_room()?;
        let Some(message) = message else { return Ok(self.null_receive(CommId::SELF)) };
        let stale = || error!(Request, "message {:#x} does not exist, or has been received", message.0);
        let comm = self.message_comm(message).ok_or_else(stale)?;
        let (key, arrival) = self.messages.vacate(message.0).take().expect("a live message");
        // SAFETY: the caller's promise.
        let id = unsafe { self.receive_arrival(comm, Owner::Caller, key, arrival, buffer.into()) };
        self.release_comm(comm);
        Ok(id)
    }
}
