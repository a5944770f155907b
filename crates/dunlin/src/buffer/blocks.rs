//! Lists of buffers, for the collectives whose blocks differ in length.

use super::region::Region;
use crate::Message;
use crate::error::Inner;
use crate::op::{Operand, OperandMut};
use smallvec::SmallVec;

pub type Regions = SmallVec<Region, 8>;

/// One block of items for each rank or neighbour: a [`Ragged`](crate::Ragged), or a `Vec`, array or slice of
/// [operands](Operand).
///
/// The blocks' lengths and places are what C calls counts and displacements. Blocks may be views of different shapes,
/// as in `MPI_Alltoallw`.
///
/// ```
/// # dunlin::launch(2); dunlin::run(|world| {
/// let numbers = [1, 2, 3];
/// let got = world.all_to_all_v(&[&numbers[..1], &numbers[1..]])?;
/// assert_eq!(got.items(), if world.rank() == 0 { &[1, 1][..] } else { &[2, 3, 2, 3] });
/// # Ok(()) });
/// ```
///
/// # Safety
/// Only this crate may implement this trait.
pub unsafe trait Blocks {
    /// What the blocks hold.
    type Item: Message;

    /// The regions do not move with `self`.
    #[doc(hidden)]
    fn source(&self) -> Inner<Regions>;
}

/// [`Blocks`] that can be received into.
///
/// # Safety
/// Only this crate may implement this trait.
pub unsafe trait BlocksMut: Blocks {
    #[doc(hidden)]
    fn target(&mut self) -> Inner<Regions>;
}

macro_rules! lists {
    ($([$($extra:tt)*] $list:ty;)*) => {$(
        // SAFETY: each block is an operand.
        unsafe impl<B: Operand, $($extra)*> Blocks for $list {
            type Item = B::Item;

            #[inline]
            fn source(&self) -> Inner<Regions> {
                self.iter().map(B::source).collect()
            }
        }

        // SAFETY: each block is an exclusive operand, so no two overlap.
        unsafe impl<B: OperandMut, $($extra)*> BlocksMut for $list {
            #[inline]
            fn target(&mut self) -> Inner<Regions> {
                self.iter_mut().map(B::target).collect()
            }
        }
    )*};
}

lists! {
    [] [B];
    [] Vec<B>;
    [const N: usize] [B; N];
}

macro_rules! references {
    ($($reference:ty),*) => {$(
        // SAFETY: the blocks are borrowed.
        unsafe impl<B: Blocks + ?Sized> Blocks for $reference {
            type Item = B::Item;

            #[inline]
            fn source(&self) -> Inner<Regions> {
                B::source(self)
            }
        }
    )*};
}

references!(&B, &mut B);

// SAFETY: the blocks are borrowed exclusively.
unsafe impl<B: BlocksMut + ?Sized> BlocksMut for &mut B {
    #[inline]
    fn target(&mut self) -> Inner<Regions> {
        B::target(self)
    }
}
