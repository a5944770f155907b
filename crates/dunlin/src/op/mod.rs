//! Every operation, as a value that holds its buffers. One value serves all three of MPI's forms.
//!
//! | to | use |
//! | --- | --- |
//! | block until it is done | [`Comm::call`] |
//! | start it on buffers that it owns | [`Comm::start`] |
//! | start it on borrowed buffers | [`Comm::scope`] and [`Scope::start`](crate::Scope::start) |
//! | do any of those again and again | [`Comm::prepare`] |
//!
//! An operation that is done gives its buffers back.
//!
//! ```
//! use dunlin::{Sum, op};
//!
//! # dunlin::launch(2); dunlin::run(|world| {
//! let mut sums = [1, 10];
//! world.call(op::all_reduce_in_place(&mut sums, Sum))?;
//! assert_eq!(sums, [2, 20]);
//!
//! let request = world.start(op::all_reduce_in_place(vec![1, 10], Sum))?;
//! assert_eq!(request.wait()?, [2, 20]);
//! # Ok(()) });
//! ```
//!
//! # Collectives
//!
//! All ranks of a communicator start its collectives in the same order, and in the same form. A buffer that has a block
//! for each rank is cut into equal parts, in rank order; the `_v` forms take [`Blocks`](crate::Blocks) instead. A buffer
//! that only the root uses is ignored elsewhere, and may be empty there. Ranks must agree on each block's length: one
//! that gets more than it expects fails, but one that gets less may not notice.

mod collective;
mod collectives;
mod files;
mod form;
mod operand;
mod p2p;
mod persistent;
mod plain;
mod reductions;

pub use collectives::*;
pub use files::{Read, Write, read, write};
pub(crate) use form::{Context, Form, begin, complete};
pub use operand::{Operand, OperandMut};
pub use p2p::{Mode, Recv, Send, SendRecv, SendRecvInPlace, recv, send, send_recv, send_recv_in_place};
pub use persistent::Persistent;
pub use reductions::*;

use crate::error::{During, Inner};
use crate::landing::Kind;
use crate::{Comm, Result, Status};
use dunlin_engine::RequestId;
use dunlin_trace::hook;

/// Something that a communicator can do. This module's functions make them.
///
/// # Safety
/// Only this crate may implement this trait.
pub unsafe trait Operation: Sized {
    /// The buffers that it was given: one, or a pair of those to send and to receive.
    type Buffers;
    /// What it gives when it is done: its buffers, paired with a [`Status`] if it receives a message.
    type Output;

    #[doc(hidden)]
    const KIND: &'static Kind;

    /// The buffers. A [`Persistent`] operation's are read this way between its runs.
    fn buffers(&self) -> &Self::Buffers;

    /// The buffers, which may be changed or replaced.
    fn buffers_mut(&mut self) -> &mut Self::Buffers;

    /// # Safety
    /// `self` may move, but is neither used nor dropped until the operation is over and the landing is finished.
    #[doc(hidden)]
    unsafe fn perform<F: Form>(&mut self, context: Context<'_>) -> Inner<F::Done>;

    /// The short way to run it, which keeps all in registers. `None` means that nothing has happened.
    #[doc(hidden)]
    #[inline(always)]
    fn try_complete(&mut self, _: &Comm) -> Option<Inner<Status>> {
        None
    }

    /// The short way to start it, for items that need no landing.
    ///
    /// # Safety
    /// As for `perform`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn try_begin(&mut self, _: &Comm) -> Option<RequestId> {
        None
    }

    #[doc(hidden)]
    fn into_output(self, status: Status) -> Self::Output;
}

impl Comm {
    /// Runs an [operation](self) to its end.
    ///
    /// ```
    /// # use dunlin::op;
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let mut ranks = [0; 2];
    /// world.call(op::all_gather(&world.rank(), &mut ranks))?;
    /// assert_eq!(ranks, [0, 1]);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn call<O: Operation>(&self, mut operation: O) -> Result<O::Output> {
        match if hook::is_on() { None } else { operation.try_complete(self) } {
            Some(status) => Ok(operation.into_output(status.during(O::KIND.name)?)),
            None => self.call_in_full(operation),
        }
    }

    #[inline(never)]
    #[track_caller]
    fn call_in_full<O: Operation>(&self, mut operation: O) -> Result<O::Output> {
        let _call = hook::enter(O::KIND.name);
        let status =
            if hook::is_on() { complete(self, &mut operation) } else { form::complete_in_full(self, &mut operation) };
        Ok(operation.into_output(status.during(O::KIND.name)?))
    }
}
