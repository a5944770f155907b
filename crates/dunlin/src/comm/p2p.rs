//! Blocking sends and receives.

use super::{Claimed, Comm};
use crate::buffer::region::{blank, no_memory, of_items, packed};
use crate::error::{During, Inner};
use crate::op::{self, complete};
use crate::{Buffer, BufferMut, Destination, Message, Result, Source, Status};
use dunlin_engine::error;
use dunlin_trace::hook;

/// What a message can be received as: a [`Message`], a `Vec` of them of whatever length was sent, or a `String`.
#[diagnostic::on_unimplemented(
    message = "a message cannot be received as `{Self}`",
    note = "receive a `Message`, a `Vec` of them or a `String`; or use `dunlin::decode` (feature `serde`)"
)]
pub trait Receive: Sized {
    #[doc(hidden)]
    fn from_claimed(message: Claimed) -> Inner<Self>;

    #[doc(hidden)]
    #[inline]
    fn receive(comm: &Comm, from: Source) -> Inner<Self> {
        Self::from_claimed(comm.claim_next(from, true)?.expect("it waits for a message"))
    }
}

/// Receives a value, of which no part may be missing.
#[inline(always)]
fn whole<T: Message>(receive: impl FnOnce(&mut T) -> Inner<Status>) -> Inner<T> {
    let mut value = blank()?;
    let (count, wanted) = (receive(&mut value)?.count, T::LAYOUT.packed / packed::<T::Element>());
    if count != wanted {
        let name = std::any::type_name::<T>();
        return Err(error!(Count, "the message has {count} items, but {name} needs {wanted}"));
    }
    Ok(value)
}

impl<T: Message> Receive for T {
    fn from_claimed(message: Claimed) -> Inner<T> {
        whole(|value| message.fill(value))
    }

    #[inline]
    fn receive(comm: &Comm, from: Source) -> Inner<T> {
        whole(
            #[inline(always)]
            |value| complete(comm, &mut op::recv(value, from)),
        )
    }
}

impl<T: Message> Receive for Vec<T> {
    fn from_claimed(message: Claimed) -> Inner<Self> {
        let len = message.bytes.div_ceil(packed::<T>());
        // Mending reads the whole buffer after a failure.
        if T::LAYOUT.checked {
            let mut items = crate::buffer::region::blanks(len)?;
            return message.fill(&mut items).map(|_| items);
        }
        let mut items = Vec::new();
        items.try_reserve_exact(len).map_err(|_| no_memory::<T>(len))?;
        // SAFETY: the vector has room for `len` items, and the status counts those that were written.
        unsafe {
            let status = message.deliver::<T>(of_items(items.as_mut_ptr(), len)?)?;
            items.set_len(status.count);
        }
        Ok(items)
    }
}

impl Receive for String {
    fn from_claimed(message: Claimed) -> Inner<Self> {
        String::from_utf8(Vec::from_claimed(message)?).map_err(|cause| error!(Type, "the message is not text: {cause}"))
    }
}

impl Comm {
    /// Sends a message. A long one may wait for its receiver, so two ranks must not both send first: use
    /// [`send_recv`](Self::send_recv) or a [`scope`](Self::scope).
    ///
    /// Messages from one rank that fit the same receive arrive in the order in which they were sent.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// match world.rank() {
    ///     0 => world.send(&[1.0, 2.0], 1)?,
    ///     _ => assert_eq!(world.recv::<[f64; 2]>(0)?, [1.0, 2.0]),
    /// }
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn send<B: Buffer + ?Sized>(&self, data: &B, to: impl Into<Destination>) -> Result<()> {
        self.call(op::send(data, to)).map(drop)
    }

    /// Receives a message as a value, a `Vec` or a `String`. To learn its sender and tag too, [`claim`](Self::claim) it.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// world.send(&7_u8, 0)?;
    /// world.send(&vec![0.5; 100], 0)?;
    /// let (one, many): (u8, Vec<f64>) = (world.recv(0)?, world.recv(0)?);
    /// assert_eq!((one, many.len()), (7, 100));
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn recv<R: Receive>(&self, from: impl Into<Source>) -> Result<R> {
        let _call = hook::enter("recv");
        R::receive(self, from.into()).during("recv")
    }

    /// Receives a message into the start of a buffer. It is an error if the message is longer. After an error the buffer
    /// holds valid but unspecified values.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let mut numbers = [0; 4];
    /// world.send(&[1, 2], 0)?;
    /// world.recv_into(&mut numbers[1..], 0)?;
    /// assert_eq!(numbers, [0, 1, 2, 0]);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn recv_into<B: BufferMut + ?Sized>(&self, buffer: &mut B, from: impl Into<Source>) -> Result<Status> {
        let _call = hook::enter("recv_into");
        complete(self, &mut op::recv(buffer, from)).during("recv_into")
    }

    /// Sends one message and receives another. Neither half waits for the other, so a ring of these cannot deadlock.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let (next, previous, mut got) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3, 0);
    /// world.send_recv(&world.rank(), next, &mut got, previous)?;
    /// assert_eq!(got, previous);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn send_recv<S: Buffer + ?Sized, R: BufferMut<Item = S::Item> + ?Sized>(
        &self,
        data: &S,
        to: impl Into<Destination>,
        buffer: &mut R,
        from: impl Into<Source>,
    ) -> Result<Status> {
        Ok(self.call(op::send_recv(data, to, buffer, from))?.1)
    }
}
