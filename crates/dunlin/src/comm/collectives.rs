//! Blocking collectives with blocks of one length, which allocate their results.

use super::Comm;
use crate::buffer::count;
use crate::buffer::region::{blank, blanks};
use crate::error::{During, Inner};
use crate::{Buffer, BufferMut, Message, Reducer, Result, Root, op};
use dunlin_trace::hook;

/// Room for `blocks` times the items of `like`.
#[inline]
fn room<B: Buffer + ?Sized>(like: &B, blocks: usize) -> Inner<Vec<B::Item>> {
    blanks(count(like)?.saturating_mul(blocks))
}

impl Comm {
    /// Waits until all ranks have called it.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// world.barrier()?;
    /// let start = std::time::Instant::now();
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        self.call(op::barrier())
    }

    /// Copies the root's buffer to every rank's, which has the same length.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let mut seed = if world.rank() == 0 { 42 } else { 0 };
    /// world.broadcast(&mut seed, 0)?;
    /// assert_eq!(seed, 42);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn broadcast<B: BufferMut + ?Sized>(&self, buffer: &mut B, root: impl Into<Root>) -> Result<()> {
        self.call(op::broadcast(buffer, root)).map(drop)
    }

    /// Gives the root all ranks' items, in rank order. Each rank gives as many.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// if let Some(squares) = world.gather(&world.rank().pow(2), 0)? {
    ///     assert_eq!(squares, [0, 1, 4]);
    /// }
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn gather<B: Buffer + ?Sized>(&self, mine: &B, root: impl Into<Root>) -> Result<Option<Vec<B::Item>>> {
        let root = root.into();
        let is_root = self.is_root(Some(root));
        let all = room(mine, if is_root { self.peers() } else { 0 }).during("gather")?;
        Ok(is_root.then_some(self.call(op::gather(mine, all, root))?.1))
    }

    /// Gives each rank one of the root's items. The other ranks' `all` is ignored.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let ranges = if world.rank() == 0 { vec![(0, 5), (5, 10)] } else { vec![] };
    /// assert_eq!(world.scatter(&ranges, 0)?.0, 5 * world.rank());
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn scatter<B: Buffer + ?Sized>(&self, all: &B, root: impl Into<Root>) -> Result<B::Item> {
        let mut mine = [blank().during("scatter")?];
        self.call(op::scatter(all, &mut mine[..], root))?;
        Ok(mine[0])
    }

    /// Gives every rank all ranks' items, in rank order. Each rank gives as many.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// assert_eq!(world.all_gather(&[world.rank(), 9])?, [0, 9, 1, 9]);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn all_gather<B: Buffer + ?Sized>(&self, mine: &B) -> Result<Vec<B::Item>> {
        Ok(self.call(op::all_gather(mine, room(mine, self.peers()).during("all_gather")?))?.1)
    }

    /// Cuts the items into equal blocks, sends each rank its block, and returns those that arrive, in rank order.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let row = [[1, 2], [3, 4]][world.rank()];
    /// assert_eq!(world.all_to_all(&row)?, [[1, 3], [2, 4]][world.rank()]);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn all_to_all<B: Buffer + ?Sized>(&self, outgoing: &B) -> Result<Vec<B::Item>> {
        Ok(self.call(op::all_to_all(outgoing, room(outgoing, 1).during("all_to_all")?))?.1)
    }

    /// Combines all ranks' buffers, item by item, and gives the root the result.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// if let Some(last) = world.reduce(&world.rank(), dunlin::Max, 0)? {
    ///     assert_eq!(last, 2);
    /// }
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn reduce<B: Buffer + ?Sized>(
        &self,
        mine: &B,
        reducer: impl Reducer<B::Item>,
        root: impl Into<Root>,
    ) -> Result<Option<B::Owned>> {
        let root = root.into();
        if !self.is_root(Some(root)) {
            return self.call(op::reduce(mine, Vec::new(), reducer, root)).map(|_| None);
        }
        let mut result = mine.blank().during("reduce")?;
        self.call(op::reduce(mine, &mut result, reducer, root))?;
        Ok(Some(result))
    }

    /// Combines all ranks' buffers, item by item, and gives every rank the result.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// assert_eq!(world.all_reduce(&0.5, dunlin::Sum)?, 1.5);
    /// assert_eq!(world.all_reduce(&vec![1, 2], dunlin::Product)?, [1, 8]);
    /// assert!(world.all_reduce(&(world.rank() == 2), dunlin::Or)?);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn all_reduce<B: Buffer + ?Sized>(&self, mine: &B, reducer: impl Reducer<B::Item>) -> Result<B::Owned> {
        let mut result = mine.blank().during("all_reduce")?;
        self.call(op::all_reduce(mine, &mut result, reducer))?;
        Ok(result)
    }

    /// Combines the buffers of the ranks up to and including this one.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// assert_eq!(world.scan(&10, dunlin::Sum)?, [10, 20, 30][world.rank()]);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn scan<B: Buffer + ?Sized>(&self, mine: &B, reducer: impl Reducer<B::Item>) -> Result<B::Owned> {
        let mut result = mine.blank().during("scan")?;
        self.call(op::scan(mine, &mut result, reducer))?;
        Ok(result)
    }

    /// Combines the buffers of the ranks below this one, of which rank 0 has none.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let offset = world.exclusive_scan(&10, dunlin::Sum)?.unwrap_or(0);
    /// assert_eq!(offset, 10 * world.rank());
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn exclusive_scan<B: Buffer + ?Sized>(
        &self,
        mine: &B,
        reducer: impl Reducer<B::Item>,
    ) -> Result<Option<B::Owned>> {
        let mut result = mine.blank().during("exclusive_scan")?;
        self.call(op::exclusive_scan(mine, &mut result, reducer))?;
        Ok((self.rank() > 0).then_some(result))
    }

    /// Combines all ranks' buffers, cuts the result into equal blocks, and gives each rank its block.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// assert_eq!(world.reduce_scatter(&[1, 2, 3, 4], dunlin::Sum)?, [[2, 4], [6, 8]][world.rank()]);
    /// # Ok(()) });
    /// ```
    #[inline]
    #[track_caller]
    pub fn reduce_scatter<B: Buffer + ?Sized>(&self, all: &B, reducer: impl Reducer<B::Item>) -> Result<Vec<B::Item>> {
        let mine = count(all).and_then(|items| blanks(items / self.size())).during("reduce_scatter")?;
        Ok(self.call(op::reduce_scatter(all, mine, reducer))?.1)
    }

    /// Makes every rank's vector a copy of the root's, whatever its length was.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let mut input = if world.rank() == 0 { vec![3, 1, 4] } else { vec![] };
    /// world.broadcast_v(&mut input, 0)?;
    /// assert_eq!(input, [3, 1, 4]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn broadcast_v<T: Message>(&self, items: &mut Vec<T>, root: impl Into<Root>) -> Result<()> {
        let _call = hook::enter("broadcast_v");
        let (root, mut len) = (root.into(), items.len());
        op::complete(self, &mut op::broadcast(&mut len, root)).during("broadcast_v")?;
        if len != items.len() {
            *items = blanks(len).during("broadcast_v")?;
        }
        op::complete(self, &mut op::broadcast(items, root)).during("broadcast_v").map(drop)
    }
}
