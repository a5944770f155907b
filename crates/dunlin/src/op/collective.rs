//! What all collectives share: checking that the buffers fit this rank's part, and defining an operation.

use super::{Context, Form};
use crate::buffer::Regions;
use crate::buffer::region::{Region, packed};
use crate::error::Inner;
use crate::{Message, Root};
use dunlin_engine::{Collective, CollectiveCall, Data, Reduction, error};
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
    let Arguments { collective, send, receive, reduction, .. } = arguments;
    comm.permit.enter_as::<T, _>(|mpi| {
        let roles = mpi.roles(comm.id, collective, root, send.is_none() && collective != Collective::Bcast)?;
        if let (Some(_), Some(send), Some(blocks), Some(_)) = (&reduction, &send, roles.send, roles.receive) {
            check_reduced(send.regions()[0].len() / unit, blocks, receive.regions()[0].len() / unit)?;
        }
        let send = send.map_or(Ok(Data::default()), |send| send.cut(roles.send, unit, "to send"))?;
        let receive = receive.cut(roles.receive, unit, "to receive")?;
        // SAFETY: the caller's promise, and the sides have been checked against the roles.
        unsafe { F::collective(mpi, CollectiveCall { roles, send, receive, reduction }, series) }
    })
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

        #[allow(unused_parens, reason = "one buffer is not a tuple")]
        impl<$($S,)? R $(, $F)?> $Type<$($S,)? R $(, $F)?>
        where
            $($S: $Send<Item = R::Item>,)? R: $Receive, $($F: Reducer<R::Item>)?
        {
            #[inline(always)]
            fn plain(&mut self, comm: &Comm) -> Option<PlainCall> {
                let ($($send,)? $receive) = &mut self.buffers;
                let blocks = plain::blocks(Collective::$collective, comm)?;
                let send = given_or!($(Some(plain::side::<R::Item>($S::source($send), blocks[0])?),)? None);
                let receive = plain::side::<R::Item>(R::target($receive), blocks[1])?;
                let kernel = given_or!($(Some(self.$reducer.kernel()?),)? None);
                plain::call(comm, Collective::$collective, (send, receive), given_or!($(Some(self.$root),)? None), kernel)
            }
        }

        // SAFETY: it writes only its last operand, which the landing watches.
        #[allow(unused_parens, reason = "one buffer is not a tuple")]
        unsafe impl<$($S,)? R $(, $F)?> Operation for $Type<$($S,)? R $(, $F)?>
        where
            $($S: $Send<Item = R::Item>,)? R: $Receive, $($F: Reducer<R::Item>)?
        {
            holds!(($($S,)? R));
            const KIND: &'static Kind = &Kind { name: stringify!($name), item: R::Item::LAYOUT, role: Role::Collective };
            plain::short_ways!(attempt_as::<R::Item, _>);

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
