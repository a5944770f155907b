//! What all collectives share: checking that the buffers fit this rank's part, and defining an operation.

use super::{Context, Form};
use crate::buffer::Regions;
use crate::buffer::region::{Region, packed};
use crate::error::Inner;
use crate::{Comm, Message, Root};
use dunlin_engine::{Collective, CollectiveCall, Data, Engine, PlainCall, Reduction, RootArg, error};
use std::slice;

/// The memory that a collective reads, or that it writes.
pub trait Side {
    fn regions(&self) -> &[Region];

    /// Checks that it can be `blocks` blocks of items of `unit` bytes. With `None`, this rank does not use it.
    fn cut(self, blocks: Option<usize>, unit: usize, side: &'static str) -> Inner<Data>;
}

impl Side for Region {
    #[inline(always)]
    fn regions(&self) -> &[Region] {
        slice::from_ref(self)
    }

    #[inline(always)]
    fn cut(self, blocks: Option<usize>, unit: usize, side: &'static str) -> Inner<Data> {
        let items = self.len() / unit;
        match blocks {
            None => Ok(Data::default()),
            Some(blocks) if blocks == 1 || items.is_multiple_of(blocks) => Ok(self.into()),
            Some(blocks) => Err(error!(Count, "the {items} items {side} cannot be cut into {blocks} equal blocks")),
        }
    }
}

impl Side for Regions {
    #[inline(always)]
    fn regions(&self) -> &[Region] {
        self
    }

    #[inline]
    fn cut(self, blocks: Option<usize>, _: usize, side: &'static str) -> Inner<Data> {
        let given = self.len();
        match blocks {
            None => Ok(Data::default()),
            Some(blocks) if blocks == given => Ok(self.into_iter().collect()),
            Some(blocks) => Err(error!(Count, "there are {given} blocks {side}, but there must be {blocks}")),
        }
    }
}

pub struct Arguments<S, R> {
    pub collective: Collective,
    /// `None` if the collective works in place.
    pub send: Option<S>,
    pub receive: R,
    pub root: Option<Root>,
    pub reduction: Option<Reduction>,
}

/// # Safety
/// The regions hold items of `T`, and stay valid, as does the reduction, until the operation is over.
#[inline(always)]
pub unsafe fn perform<T: Message, F: Form>(
    Context { comm, series, landing }: Context<'_>,
    arguments: Arguments<impl Side, impl Side>,
) -> Inner<F::Done> {
    let (root, unit) = (Root::lower(arguments.root)?, packed::<T>());
    landing.watch(T::LAYOUT, arguments.receive.regions());
    comm.permit.enter_as::<T, _>(
        #[inline(always)]
        |mpi| {
            // SAFETY: the caller's promise. A plain call has a length only for a side that is whole blocks of it.
            unsafe {
                if series.is_none()
                    && let Some(call) = arguments.plain(comm, root, unit)
                    && let Some(done) = F::plain_collective(mpi, call)
                {
                    return done;
                }
                let call = arguments.general(mpi, comm, root, unit)?;
                F::collective(mpi, call, series)
            }
        },
    )
}

impl<S: Side, R: Side> Arguments<S, R> {
    #[inline(always)]
    fn is_in_place(&self) -> bool {
        self.send.is_none() && self.collective != Collective::Bcast
    }

    /// The engine's short way, for contiguous buffers and built-in reducers.
    #[inline(always)]
    fn plain(&self, comm: &Comm, root: RootArg, unit: usize) -> Option<PlainCall> {
        use Collective::*;
        let kernel = match self.reduction {
            Some(Reduction::User(_)) => return None,
            Some(Reduction::Predefined(kernel)) => Some(kernel),
            None => None,
        };
        let blocks = match self.collective {
            Bcast | Reduce | Allreduce | Scan | Exscan => [1, 1],
            Gather | Allgather => [1, comm.peers()],
            Scatter => [comm.peers(), 1],
            Alltoall => [comm.peers(); 2],
            ReduceScatterBlock => [comm.size(), 1],
            NeighborAllgather => [1, comm.degrees().0],
            NeighborAlltoall => [comm.degrees().1, comm.degrees().0],
            _ => return None,
        };
        let mut receive = plain_side(&self.receive, blocks[1], unit)?;
        let mut send = (std::ptr::null_mut(), None);
        if let Some(side) = &self.send {
            send = plain_side(side, blocks[0], unit)?;
            receive.1 = receive.1.filter(|_| kernel.is_none() || receive.1 == send.1);
        }
        let (send, in_place) = ((send.0.cast_const(), send.1), self.is_in_place());
        Some(PlainCall { comm: comm.id, collective: self.collective, root, in_place, send, receive, kernel })
    }

    #[inline(never)]
    fn general(self, engine: &Engine, comm: &Comm, root: RootArg, unit: usize) -> Inner<CollectiveCall> {
        let roles = engine.roles(comm.id, self.collective, root, self.is_in_place())?;
        let Self { send, receive, reduction, .. } = self;
        if let (Some(_), Some(send), Some(blocks), Some(_)) = (&reduction, &send, roles.send, roles.receive) {
            check_reduced(send.regions()[0].len() / unit, blocks, receive.regions()[0].len() / unit)?;
        }
        let send = send.map_or(Ok(Data::default()), |send| send.cut(roles.send, unit, "to send"))?;
        Ok(CollectiveCall { roles, send, receive: receive.cut(roles.receive, unit, "to receive")?, reduction })
    }
}

/// The address, and the bytes of one block if the items can be cut evenly.
#[inline(always)]
fn plain_side(side: &impl Side, blocks: usize, unit: usize) -> Option<(*mut u8, Option<usize>)> {
    let region = side.regions().first()?;
    let items = region.len() / unit;
    Some((region.as_contiguous()?, (items.checked_rem(blocks) == Some(0)).then(|| items / blocks * unit)))
}

/// The engine takes a reduction's length from the longer buffer.
#[inline(always)]
fn check_reduced(sent: usize, blocks: usize, room: usize) -> Inner<()> {
    match room.checked_mul(blocks) == Some(sent) {
        true => Ok(()),
        false if blocks == 1 => Err(error!(Count, "there are {sent} items to reduce, but room for {room} results")),
        false => Err(error!(Count, "there are {sent} items to reduce, but {blocks} ranks with room for {room} each")),
    }
}

/// For a collective that has no buffer to send.
pub const IN_PLACE: Option<Region> = None;

/// Defines a collective's function, its type, and how it is performed. The buffer to send is in brackets, the reducer
/// follows `by`, and the root follows `at`.
macro_rules! collectives {
    ($(
        $(#[$doc:meta])*
        $name:ident($([$send:ident: $S:ident: $Send:ident])? $receive:ident: $Receive:ident $(, by $reducer:ident: $F:ident)? $(, at $root:ident)?)
            -> $Type:ident = $collective:ident $(, $adjust:ident)?;
    )*) => {$(
        #[doc = concat!("The operation that [`", stringify!($name), "`] makes.")]
        #[derive(Debug)]
        #[must_use = "an operation does nothing until it is called or started"]
        #[allow(unused_parens, reason = "one buffer is not a tuple")]
        pub struct $Type<$($S,)? R $(, $F)?> {
            buffers: ($($S,)? R),
            $($reducer: $F,)?
            $($root: Root,)?
        }

        $(#[$doc])*
        #[inline]
        #[allow(unused_parens, reason = "one buffer is not a tuple")]
        pub fn $name<$($S,)? R $(, $F)?>(
            $($send: $S,)? $receive: R $(, $reducer: $F)? $(, $root: impl Into<Root>)?
        ) -> $Type<$($S,)? R $(, $F)?>
        where
            $($S: $Send<Item = R::Item>,)? R: $Receive, $($F: Reducer<R::Item>)?
        {
            $Type { buffers: ($($send,)? $receive), $($reducer,)? $($root: $root.into(),)? }
        }

        // SAFETY: it writes only its last operand, which the landing watches.
        #[allow(unused_parens, reason = "one buffer is not a tuple")]
        unsafe impl<$($S,)? R $(, $F)?> Operation for $Type<$($S,)? R $(, $F)?>
        where
            $($S: $Send<Item = R::Item>,)? R: $Receive, $($F: Reducer<R::Item>)?
        {
            holds!(($($S,)? R));
            const KIND: &'static Kind = &Kind { name: stringify!($name), item: R::Item::LAYOUT, role: Role::Collective };

            #[inline(always)]
            unsafe fn perform<How: Form>(&mut self, context: Context<'_>) -> Inner<How::Done> {
                let ($($send,)? $receive) = &mut self.buffers;
                let arguments = Arguments {
                    collective: Collective::$collective,
                    send: given_or!($(Some($S::source($send)?),)? IN_PLACE),
                    receive: R::target($receive)?,
                    root: given_or!($(Some(self.$root),)? None),
                    // SAFETY: the caller keeps the operation, and so all that its reducer borrows.
                    reduction: given_or!($(Some(unsafe { self.$reducer.reduction() }?),)? None),
                };
                $(let arguments = $adjust(arguments, context.comm);)?
                // SAFETY: the caller keeps the operands.
                unsafe { perform::<R::Item, How>(context, arguments) }
            }
        }
    )*};
}

macro_rules! given_or {
    ($first:expr $(, $default:expr)?) => {
        $first
    };
}

pub(super) use {collectives, given_or};
