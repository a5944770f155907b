//! Blocking collectives with blocks of different lengths. Each first runs its even form on the lengths.

use super::Comm;
use crate::buffer::count;
use crate::buffer::region::{blanks, packed};
use crate::error::{During, Inner};
use crate::op::{self, Operation};
use crate::{Blocks, Buffer, Ragged, Result, Root};
use dunlin_engine::error;
use dunlin_trace::hook;

/// The length of each block. There must be `wanted` blocks, if that is given.
fn counts<B: Blocks + ?Sized>(blocks: &B, wanted: Option<usize>) -> Inner<Vec<usize>> {
    let counts: Vec<_> = blocks.source()?.iter().map(|block| block.len() / packed::<B::Item>()).collect();
    match (counts.len(), wanted) {
        (given, Some(wanted)) if given != wanted => {
            Err(error!(Count, "there are {given} blocks to send, but there must be {wanted}"))
        }
        _ => Ok(counts),
    }
}

impl Comm {
    /// Runs an operation that is one step of a call, and gives its receive buffer.
    fn step<S, R>(&self, mut operation: impl Operation<Output = (S, R)>) -> Inner<R> {
        let status = op::complete(self, &mut operation)?;
        Ok(operation.into_output(status).1)
    }

    /// Gives the root all ranks' items, however many each has.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// if let Some(words) = world.gather_v(["one", "three"][world.rank()], 0)? {
    ///     assert_eq!(&words[1], b"three");
    /// }
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn gather_v<B: Buffer + ?Sized>(&self, mine: &B, root: impl Into<Root>) -> Result<Option<Ragged<B::Item>>> {
        let _call = hook::enter("gather_v");
        let root = root.into();
        let is_root = self.is_root(Some(root));
        let gather = || {
            let counts = self.step(op::gather(&count(mine)?, vec![0; if is_root { self.peers() } else { 0 }], root))?;
            self.step(op::gather_v(mine, Ragged::blank(&counts)?, root))
        };
        Ok(is_root.then_some(gather().during("gather_v")?))
    }

    /// Gives each rank its block of the root's. The other ranks' `all` is ignored.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let shares = if world.rank() == 0 { vec![vec![1], vec![2, 3]] } else { vec![] };
    /// assert_eq!(world.scatter_v(&shares, 0)?.len(), world.rank() + 1);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn scatter_v<B: Blocks + ?Sized>(&self, all: &B, root: impl Into<Root>) -> Result<Vec<B::Item>> {
        let _call = hook::enter("scatter_v");
        let root = root.into();
        let scatter = || {
            let (counts, mut len) = (counts(all, self.is_root(Some(root)).then(|| self.peers()))?, 0);
            self.step(op::scatter(counts, &mut len, root))?;
            self.step(op::scatter_v(all, blanks(len)?, root))
        };
        scatter().during("scatter_v")
    }

    /// Gives every rank all ranks' items, however many each has.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// assert_eq!(world.all_gather_v(["dun", "lin!"][world.rank()])?.items(), b"dunlin!");
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn all_gather_v<B: Buffer + ?Sized>(&self, mine: &B) -> Result<Ragged<B::Item>> {
        let _call = hook::enter("all_gather_v");
        let gather = || {
            let counts = self.step(op::all_gather(&count(mine)?, vec![0; self.peers()]))?;
            self.step(op::all_gather_v(mine, Ragged::blank(&counts)?))
        };
        gather().during("all_gather_v")
    }

    /// Sends each rank its block, and returns the block that each sent.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let mut by_owner = vec![vec![]; world.size()];
    /// for key in [[3, 4, 5], [6, 8, 9]][world.rank()] {
    ///     by_owner[key % 2].push(key);
    /// }
    /// assert_eq!(world.all_to_all_v(&by_owner)?.items(), [[4, 6, 8], [3, 5, 9]][world.rank()]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn all_to_all_v<B: Blocks + ?Sized>(&self, outgoing: &B) -> Result<Ragged<B::Item>> {
        let _call = hook::enter("all_to_all_v");
        let exchange = || {
            let counts = self.step(op::all_to_all(counts(outgoing, Some(self.peers()))?, vec![0; self.peers()]))?;
            self.step(op::all_to_all_v(outgoing, Ragged::blank(&counts)?))
        };
        exchange().during("all_to_all_v")
    }

    /// Sends the items to all [destinations](Self::destinations), and returns those of each [source](Self::sources). A
    /// neighbour that is off the grid gives none.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let line = world.grid([2], [false])?;
    /// let around = line.neighbor_all_gather_v(&line.rank())?;
    /// assert_eq!(around.items(), [1 - line.rank()]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn neighbor_all_gather_v<B: Buffer + ?Sized>(&self, mine: &B) -> Result<Ragged<B::Item>> {
        let _call = hook::enter("neighbor_all_gather_v");
        let gather = || {
            let counts = self.step(op::neighbor_all_gather(&count(mine)?, vec![0; self.degrees().0]))?;
            self.step(op::neighbor_all_gather_v(mine, Ragged::blank(&counts)?))
        };
        gather().during("neighbor_all_gather_v")
    }

    /// Sends each [destination](Self::destinations) its block, and returns the block that each [source](Self::sources)
    /// sent.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let ring = world.grid([3], [true])?;
    /// assert_eq!(ring.neighbor_all_to_all_v(&["down", "up"])?.items(), b"updown");
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn neighbor_all_to_all_v<B: Blocks + ?Sized>(&self, outgoing: &B) -> Result<Ragged<B::Item>> {
        let _call = hook::enter("neighbor_all_to_all_v");
        let exchange = || {
            let (sources, destinations) = self.degrees();
            let counts = counts(outgoing, Some(destinations))?;
            let counts = self.step(op::neighbor_all_to_all(counts, vec![0; sources]))?;
            self.step(op::neighbor_all_to_all_v(outgoing, Ragged::blank(&counts)?))
        };
        exchange().during("neighbor_all_to_all_v")
    }
}
