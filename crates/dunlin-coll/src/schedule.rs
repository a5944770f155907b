//! One rank's part in a collective, as steps that the engine and the simulator both run.
//!
//! Steps start in order. A transfer (send, publish, receive) may still be under way when the next step starts;
//! [`Step::Wait`] ends a round by waiting for all of them. A local step (copy, reduce) is over before the next starts.
//! So nothing may write what an earlier transfer of its round reads, nor touch what one writes.
//!
//! Between two ranks, the k-th message sent is the k-th received, and both give it the same length. Any send may
//! stay unfinished until its receive has started. A round lists its sends before its receives, since a rank may
//! linger on a receive.

/// A rank of the team. On an intercommunicator, the remote group's ranks follow the local group's.
pub type Member = u32;

/// The memory that a step can name. Offsets count packed bytes: the engine applies datatypes and displacements, so the
/// blocks of a `v` or `w` collective lie back to back, in rank order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// The caller's send buffer. It is never written, and an in-place call has none.
    Send,
    /// The caller's receive buffer, and the one buffer of a broadcast.
    Receive,
    /// [`Schedule::scratch`] bytes, undefined at the start.
    Scratch,
}

/// Where the bytes of a step begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub area: Area,
    pub offset: usize,
}

/// Which operand of a reduction. The left one stands for the lower ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// One action. A reduction's `into` either equals an operand or overlaps neither, and its `bytes` are whole elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Send {
        to: Member,
        from: Place,
        bytes: usize,
    },
    /// A send to each of `to`. On a node the readers share one copy, if it is at most [`MAX_PUBLISH`] bytes.
    Publish {
        to: Box<[Member]>,
        from: Place,
        bytes: usize,
    },
    Receive {
        from: Member,
        into: Place,
        bytes: usize,
    },
    /// Reduces a message with `with`, straight from the transport's memory. The message is the `incoming` operand.
    ReceiveReduce {
        from: Member,
        incoming: Side,
        with: Place,
        into: Place,
        bytes: usize,
    },
    Copy {
        from: Place,
        into: Place,
        bytes: usize,
    },
    Reduce {
        left: Place,
        right: Place,
        into: Place,
        bytes: usize,
    },
    Wait,
}

/// The longest message that leaves without a handshake, and so the longest that readers can share.
pub const MAX_PUBLISH: usize = 256 << 10;

/// Steps that run `repeats` times, each time `stride` bytes further into the caller's buffers; scratch does not move.
/// Every pass ends with an implied [`Step::Wait`]. This keeps a schedule's length, and its scratch, independent of the
/// message's size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phase {
    pub steps: Vec<Step>,
    /// At least 1.
    pub repeats: usize,
    pub stride: usize,
}

/// All that one rank does in one collective.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    pub phases: Vec<Phase>,
    /// The size of [`Area::Scratch`].
    pub scratch: usize,
}
