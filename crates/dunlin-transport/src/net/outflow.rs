//! The bytes that are due to one peer: copies of frames, and loans, which are sent from where they lie. It does no I/O.

use super::frame::{Garbage, Kind, MAX_PIECE, PAGE, PREFIX, Prefix, Request};
use crate::Header;
use foldhash::HashMap;
use std::collections::VecDeque;
use std::io::IoSlice;

/// The most that an empty queue keeps.
const KEPT: usize = 4 << 10;

/// Bytes that the peer may ask for once.
pub struct Loan {
    pub at: *const u8,
    pub len: usize,
    /// For the empty frame that tells the lender that they have gone.
    pub header: Header,
}

/// A piece of the first loan that is being served, and its place in the queue.
#[derive(Clone, Copy)]
struct Splice {
    at: usize,
    len: usize,
}

#[derive(Default)]
pub struct Outflow {
    queue: Vec<u8>,
    /// Bytes of the queue that have gone.
    sent: usize,
    pub loans: HashMap<u64, Loan>,
    /// What is left of the loans that have been asked for, each with the length of its pieces.
    serving: VecDeque<(Loan, usize)>,
    splice: Option<Splice>,
}

// SAFETY: a lender leaves the bytes alone until it hears that they have gone.
unsafe impl Send for Outflow {}

impl Outflow {
    /// Copied bytes that have not gone.
    pub fn backlog(&self) -> usize {
        self.queue.len() - self.sent
    }

    pub fn is_empty(&self) -> bool {
        self.backlog() == 0 && self.splice.is_none()
    }

    pub fn is_serving(&self) -> bool {
        self.splice.is_some()
    }

    pub fn push(&mut self, prefix: Prefix) {
        self.extend(bytemuck::bytes_of(&prefix));
    }

    /// Pushes the prefix of bytes that the kernel will copy from `payload`. [`PAGE`] explains the padding.
    pub fn push_before(&mut self, prefix: Prefix, payload: *const u8) {
        let distance = (self.backlog() + PREFIX).wrapping_sub(payload.addr()) % PAGE;
        if prefix.len as usize > PAGE / 2 && (1..PREFIX).contains(&distance) {
            self.push(Prefix::bare(Kind::PADDING, [0; 3]));
        }
        self.push(prefix);
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        self.queue.extend_from_slice(bytes);
    }

    /// Trades an empty queue's memory for `spare` if that is larger, so that peers share one long allocation.
    pub fn borrow_memory(&mut self, spare: &mut Vec<u8>) {
        if self.queue.is_empty() && spare.capacity() > self.queue.capacity() {
            std::mem::swap(&mut self.queue, spare);
        }
    }

    pub fn return_memory(&mut self, spare: &mut Vec<u8>) {
        if self.queue.is_empty() && self.queue.capacity() > KEPT {
            std::mem::swap(&mut self.queue, spare);
            self.queue.shrink_to(KEPT);
        }
    }

    pub fn serve(&mut self, request: Request) -> Result<(), Garbage> {
        let fits = |loan: &Loan| request.len <= loan.len as u64 && (1..=MAX_PIECE as u64).contains(&request.piece);
        let loan = self.loans.remove(&request.loan).filter(fits).ok_or(Garbage::Request(request))?;
        self.serving.push_back((Loan { len: request.len as usize, ..loan }, request.piece as usize));
        self.splice_next();
        Ok(())
    }

    fn splice_next(&mut self) {
        if let (None, Some((loan, piece))) = (self.splice, self.serving.front()) {
            let len = loan.len.min(*piece);
            self.push_before(Prefix { kind: Kind::PIECE, len: len as u32, header: [0; 3] }, loan.at);
            self.splice = Some(Splice { at: self.queue.len(), len });
        }
    }

    /// The next bytes to send. Say how many went with [`Self::advance`].
    pub fn pending(&self) -> [IoSlice<'_>; 2] {
        let (end, lent) = match self.splice {
            // SAFETY: the piece lies within the loan, which its lender vouched for.
            Some(Splice { at, len }) => (at, unsafe { std::slice::from_raw_parts(self.serving[0].0.at, len) }),
            None => (self.queue.len(), &[][..]),
        };
        [IoSlice::new(&self.queue[self.sent..end]), IoSlice::new(lent)]
    }

    /// Returns the header of a loan that has now gone.
    pub fn advance(&mut self, len: usize) -> Option<Header> {
        let copied = len.min(self.pending()[0].len());
        self.sent += copied;
        // Moving the rest down costs no more than sending what went before it.
        if self.sent >= self.backlog() {
            self.queue.drain(..self.sent);
            self.splice.iter_mut().for_each(|splice| splice.at -= self.sent);
            self.sent = 0;
        }
        let (splice, loan, lent) = (self.splice.as_mut()?, &mut self.serving[0].0, len - copied);
        (loan.at, loan.len, splice.len) = (loan.at.wrapping_add(lent), loan.len - lent, splice.len - lent);
        if splice.len > 0 || splice.at > self.sent {
            return None;
        }
        self.splice = None;
        let finished = self.serving.pop_front_if(|(loan, _)| loan.len == 0);
        self.splice_next();
        finished.map(|(loan, _)| loan.header)
    }
}
