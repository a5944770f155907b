//! Point-to-point operations.

use super::{Context, Form, Operand, OperandMut, Operation};
use crate::buffer::region::{Region, plain};
use crate::error::Inner;
use crate::landing::{Kind, Role, conclude};
use crate::{Comm, Destination, Message, Source, Status};
use dunlin_engine::{self as engine, Holder, Mpi, RequestId};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

/// When a send is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// When its buffer is free again. That may or may not wait for the receiver.
    #[default]
    Standard,
    /// At once. What cannot leave at once is copied to the heap.
    Buffered,
    /// Not before a receive has met the message.
    Synchronous,
    /// The sender knows that the receive has been started. Dunlin sends as in the standard mode.
    Ready,
}

impl Mode {
    #[inline(always)]
    fn lower(self, mpi: &mut Mpi) -> engine::Mode {
        static ATTACHED: AtomicBool = AtomicBool::new(false);
        match self {
            Self::Standard | Self::Ready => engine::Mode::Standard,
            Self::Synchronous => engine::Mode::Synchronous,
            Self::Buffered => {
                // Access to the engine orders the flag. If C code has attached a buffer, that one serves.
                if !ATTACHED.load(Ordering::Relaxed) {
                    ATTACHED.store(
                        mpi.attach_buffer(Holder::Process, std::ptr::null_mut(), usize::MAX).is_ok(),
                        Ordering::Relaxed,
                    );
                }
                engine::Mode::Buffered
            }
        }
    }
}

/// The operation that [`send`] makes.
#[derive(Debug)]
#[must_use = "an operation does nothing until it is called or started"]
pub struct Send<S> {
    buffers: S,
    to: Destination,
    mode: Mode,
}

/// Sends a message.
///
/// ```
/// # use dunlin::op;
/// # dunlin::launch(1); dunlin::run(|world| {
/// let request = world.start(op::send(vec![0.5; 1 << 20], 0))?;
/// let copy: Vec<f64> = world.recv(0)?;
/// assert_eq!(request.wait()?, copy);
/// # Ok(()) });
/// ```
#[inline]
pub fn send<S: Operand>(data: S, to: impl Into<Destination>) -> Send<S> {
    Send { buffers: data, to: to.into(), mode: Mode::Standard }
}

impl<S> Send<S> {
    /// Chooses when the send is done.
    ///
    /// ```
    /// # use dunlin::op::{self, Mode};
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let request = world.start(op::send(&7, 0).mode(Mode::Synchronous))?;
    /// assert!(!request.test());
    /// world.recv::<i32>(0)?;
    /// request.wait()?;
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }
}

impl<S: Operand> Send<S> {
    /// Runs one of the engine's short ways, if the send is a standard one of contiguous data.
    #[inline(always)]
    fn attempt<T>(
        &self,
        comm: &Comm,
        way: impl FnOnce(&mut Mpi, (*mut u8, usize), (engine::Party, engine::Tag)) -> Option<T>,
    ) -> Option<T> {
        let to = self.to.try_lower().filter(|_| self.mode == Mode::Standard)?;
        let data = plain(self.buffers.source())?;
        comm.permit.attempt_as::<S::Item, _>(
            #[inline(always)]
            |mpi| way(mpi, data, to),
        )
    }
}

/// The parts of [`Operation`] that only hand out the field `buffers`.
macro_rules! holds {
    ($buffers:ty) => {
        holds!($buffers => $buffers, |buffers, _| buffers);
    };
    ($buffers:ty, Status) => {
        holds!($buffers => ($buffers, Status), |buffers, status| (buffers, status));
    };
    ($buffers:ty => $output:ty, $pair:expr) => {
        type Buffers = $buffers;
        type Output = $output;

        fn buffers(&self) -> &Self::Buffers {
            &self.buffers
        }

        fn buffers_mut(&mut self) -> &mut Self::Buffers {
            &mut self.buffers
        }

        #[inline(always)]
        fn into_output(self, status: Status) -> Self::Output {
            $pair(self.buffers, status)
        }
    };
}
pub(super) use holds;

// SAFETY: it only reads its operand.
unsafe impl<S: Operand> Operation for Send<S> {
    holds!(S);
    const KIND: &'static Kind = &Kind { name: "send", item: S::Item::LAYOUT, role: Role::Send };

    #[inline(always)]
    fn try_complete(&mut self, comm: &Comm) -> Option<Inner<Status>> {
        self.attempt(
            comm,
            #[inline(always)]
            |mpi, (start, len), (to, tag)| {
                // SAFETY: the operand is borrowed throughout.
                unsafe { mpi.try_send(comm.id, start, len, to, tag) }
            },
        )?;
        Some(Ok(Status::default()))
    }

    #[inline(always)]
    unsafe fn try_begin(&mut self, comm: &Comm) -> Option<RequestId> {
        // SAFETY: the caller keeps the operand.
        self.attempt(
            comm,
            #[inline(always)]
            |mpi, (start, len), (to, tag)| unsafe { mpi.try_isend(comm.id, start, len, to, tag) },
        )
    }

    #[inline(always)]
    unsafe fn perform<F: Form>(&mut self, Context { comm, .. }: Context<'_>) -> Inner<F::Done> {
        let (data, to) = (self.buffers.source()?, self.to.lower()?);
        comm.permit.enter_as::<S::Item, _>(
            #[inline(always)]
            |mpi| {
                let mode = self.mode.lower(mpi);
                // SAFETY: the caller keeps the operand.
                unsafe { F::send(mpi, comm.id, data, to, mode) }
            },
        )
    }
}

/// The operation that [`recv`] makes.
#[derive(Debug)]
#[must_use = "an operation does nothing until it is called or started"]
pub struct Recv<R> {
    buffers: R,
    from: Source,
}

/// Receives a message into the start of a buffer. It is an error if the message is longer.
///
/// ```
/// # use dunlin::op;
/// # dunlin::launch(1); dunlin::run(|world| {
/// let request = world.start(op::recv(vec![0; 4], 0))?;
/// world.send(&[1, 2], 0)?;
/// let (numbers, status) = request.wait()?;
/// assert_eq!((numbers, status.count), (vec![1, 2, 0, 0], 2));
/// # Ok(()) });
/// ```
#[inline]
pub fn recv<R: OperandMut>(buffer: R, from: impl Into<Source>) -> Recv<R> {
    Recv { buffers: buffer, from: from.into() }
}

// SAFETY: it writes only its operand, which the landing watches.
unsafe impl<R: OperandMut> Operation for Recv<R> {
    holds!(R, Status);
    const KIND: &'static Kind = &Kind { name: "recv", item: R::Item::LAYOUT, role: Role::Receive };

    #[inline(always)]
    fn try_complete(&mut self, comm: &Comm) -> Option<Inner<Status>> {
        let ((from, tag), (start, len)) = (self.from.try_lower()?, plain(self.buffers.target())?);
        comm.permit.attempt_as::<R::Item, _>(
            #[inline(always)]
            |mpi| {
                // SAFETY: the operand is borrowed throughout.
                Some(conclude(Self::KIND, unsafe { mpi.try_recv(comm.id, start, len, from, tag) }?))
            },
        )
    }

    #[inline(always)]
    unsafe fn try_begin(&mut self, comm: &Comm) -> Option<RequestId> {
        let ((from, tag), (start, len)) = (self.from.try_lower()?, plain(self.buffers.target())?);
        // SAFETY: the caller keeps the operand.
        comm.permit.attempt_as::<R::Item, _>(
            #[inline(always)]
            |mpi| unsafe { mpi.try_irecv(comm.id, start, len, from, tag) },
        )
    }

    #[inline(always)]
    unsafe fn perform<F: Form>(&mut self, Context { comm, landing, .. }: Context<'_>) -> Inner<F::Done> {
        let (room, from) = (self.buffers.target()?, self.from.lower()?);
        landing.watch(R::Item::LAYOUT, slice::from_ref(&room));
        // SAFETY: the caller keeps the operand.
        comm.permit.enter_as::<R::Item, _>(
            #[inline(always)]
            |mpi| unsafe { F::recv(mpi, comm.id, room, from) },
        )
    }
}

/// The operation that [`send_recv`] makes.
#[derive(Debug)]
#[must_use = "an operation does nothing until it is called or started"]
pub struct SendRecv<S, R> {
    buffers: (S, R),
    route: (Destination, Source),
}

/// Sends one message and receives another. Neither half waits for the other, so a ring of these cannot deadlock.
///
/// ```
/// # use dunlin::op;
/// # dunlin::launch(2); dunlin::run(|world| {
/// let other = 1 - world.rank();
/// let request = world.start(op::send_recv(vec![world.rank()], other, vec![0], other))?;
/// let ((_, theirs), _) = request.wait()?;
/// assert_eq!(theirs, [other]);
/// # Ok(()) });
/// ```
#[inline]
pub fn send_recv<S: Operand, R: OperandMut<Item = S::Item>>(
    data: S,
    to: impl Into<Destination>,
    buffer: R,
    from: impl Into<Source>,
) -> SendRecv<S, R> {
    SendRecv { buffers: (data, buffer), route: (to.into(), from.into()) }
}

// SAFETY: it writes only its second operand, which the landing watches.
unsafe impl<S: Operand, R: OperandMut<Item = S::Item>> Operation for SendRecv<S, R> {
    holds!((S, R), Status);
    const KIND: &'static Kind = &Kind { name: "send_recv", item: R::Item::LAYOUT, role: Role::Exchange };

    #[inline(always)]
    fn try_complete(&mut self, comm: &Comm) -> Option<Inner<Status>> {
        let (to, from) = (self.route.0.try_lower()?, self.route.1.try_lower()?);
        let (data, room) = (plain(self.buffers.0.source())?, plain(self.buffers.1.target())?);
        comm.permit.attempt_as::<R::Item, _>(
            #[inline(always)]
            |mpi| {
                // SAFETY: the operands are borrowed throughout.
                Some(conclude(Self::KIND, unsafe { mpi.try_sendrecv(comm.id, data, to, room, from) }?))
            },
        )
    }

    #[inline(always)]
    unsafe fn perform<F: Form>(&mut self, context: Context<'_>) -> Inner<F::Done> {
        let (data, room) = (self.buffers.0.source()?, self.buffers.1.target()?);
        // SAFETY: the caller keeps the operands.
        unsafe { exchange::<R::Item, F>(context, Some(data), room, self.route) }
    }
}

/// The operation that [`send_recv_in_place`] makes.
#[derive(Debug)]
#[must_use = "an operation does nothing until it is called or started"]
pub struct SendRecvInPlace<R> {
    buffers: R,
    route: (Destination, Source),
}

/// Sends a buffer, and receives into the same one.
///
/// ```
/// # use dunlin::op;
/// # dunlin::launch(2); dunlin::run(|world| {
/// let (mut token, other) = (world.rank(), 1 - world.rank());
/// world.call(op::send_recv_in_place(&mut token, other, other))?;
/// assert_eq!(token, other);
/// # Ok(()) });
/// ```
#[inline]
pub fn send_recv_in_place<R: OperandMut>(
    buffer: R,
    to: impl Into<Destination>,
    from: impl Into<Source>,
) -> SendRecvInPlace<R> {
    SendRecvInPlace { buffers: buffer, route: (to.into(), from.into()) }
}

// SAFETY: it writes only its operand, which the landing watches.
unsafe impl<R: OperandMut> Operation for SendRecvInPlace<R> {
    holds!(R, Status);
    const KIND: &'static Kind = &Kind { name: "send_recv_in_place", item: R::Item::LAYOUT, role: Role::Exchange };

    #[inline(always)]
    unsafe fn perform<F: Form>(&mut self, context: Context<'_>) -> Inner<F::Done> {
        // SAFETY: the caller keeps the operand.
        unsafe { exchange::<R::Item, F>(context, None, self.buffers.target()?, self.route) }
    }
}

/// # Safety
/// The regions stay valid until the operation is over.
#[inline(always)]
unsafe fn exchange<T: Message, F: Form>(
    Context { comm, landing, .. }: Context<'_>,
    data: Option<Region>,
    room: Region,
    (to, from): (Destination, Source),
) -> Inner<F::Done> {
    landing.watch(T::LAYOUT, slice::from_ref(&room));
    let (send, receive) = ((data, to.lower()?), (room, from.lower()?));
    // SAFETY: the caller's promise.
    comm.permit.enter_as::<T, _>(
        #[inline(always)]
        |mpi| unsafe { F::exchange(mpi, comm.id, send, receive) },
    )
}
