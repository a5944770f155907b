//! Operations that run again and again.

use super::{Context, Form, Operation};
use crate::error::{During, Inner};
use crate::landing::{Kind, Role};
use crate::{Comm, Result, Status};
use dunlin_engine::{CommId, RequestId, Series, error};

/// An operation that can be called or started again and again, on the communicator that [prepared](Comm::prepare) it.
///
/// It is an [`Operation`] itself, and so is a `&mut` borrow of it. Either gives itself back, with a [`Status`]. So it
/// cannot be started twice at once, nor its buffers be touched while it runs.
#[derive(Debug)]
#[must_use = "an operation does nothing until it is called or started"]
pub struct Persistent<O> {
    operation: O,
    comm: CommId,
    series: Option<Series>,
}

impl Comm {
    /// Makes an operation persistent. All ranks prepare their collectives in the same order, and may then start them in
    /// any order.
    ///
    /// ```
    /// use dunlin::op::{self, Operation};
    ///
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let mut doubling = world.prepare(op::all_reduce_in_place(vec![1], dunlin::Sum))?;
    /// for _ in 0..3 {
    ///     world.call(&mut doubling)?;
    ///     doubling.buffers_mut()[0] += 1;
    /// }
    /// assert_eq!(doubling.buffers(), &[15]);
    /// # Ok(()) });
    /// ```
    pub fn prepare<O: Operation>(&self, operation: O) -> Result<Persistent<O>> {
        let series = (O::KIND.role == Role::Collective).then(|| self.permit.enter(|mpi| mpi.new_series(self.id)));
        Ok(Persistent { operation, comm: self.id, series: series.transpose().during("prepare")? })
    }
}

impl<O> Persistent<O> {
    /// The operation, if it runs on `comm` as if it were not persistent.
    #[inline(always)]
    fn without_series(&mut self, comm: &Comm) -> Option<&mut O> {
        (self.series.is_none() && self.comm == comm.id).then_some(&mut self.operation)
    }
}

macro_rules! repeatable {
    ($($holder:ty),*) => {$(
        // SAFETY: it does what the operation that it holds does.
        unsafe impl<O: Operation> Operation for $holder {
            type Buffers = O::Buffers;
            type Output = (Self, Status);
            const KIND: &'static Kind = O::KIND;

            fn buffers(&self) -> &O::Buffers {
                self.operation.buffers()
            }

            fn buffers_mut(&mut self) -> &mut O::Buffers {
                self.operation.buffers_mut()
            }

            #[inline(always)]
            unsafe fn perform<F: Form>(&mut self, context: Context<'_>) -> Inner<F::Done> {
                if context.comm.id != self.comm {
                    return Err(error!(Comm, "the operation was prepared on another communicator"));
                }
                // SAFETY: the caller's promise.
                unsafe { self.operation.perform::<F>(Context { series: self.series, ..context }) }
            }

            #[inline(always)]
            fn try_complete(&mut self, comm: &Comm) -> Option<Inner<Status>> {
                self.without_series(comm)?.try_complete(comm)
            }

            #[inline(always)]
            unsafe fn try_begin(&mut self, comm: &Comm) -> Option<RequestId> {
                // SAFETY: the caller's promise.
                unsafe { self.without_series(comm)?.try_begin(comm) }
            }

            #[inline(always)]
            fn into_output(self, status: Status) -> Self::Output {
                (self, status)
            }
        }
    )*};
}

repeatable!(Persistent<O>, &mut Persistent<O>);
