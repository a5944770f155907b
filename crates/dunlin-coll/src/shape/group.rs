//! Some ranks of a team, numbered from 0, so that an algorithm can run on a node, among leaders or along a lane.

pub(crate) struct Members<F: ?Sized> {
    pub size: usize,
    /// This rank's index.
    pub me: usize,
    /// The team's rank for an index.
    pub rank: F,
}

pub(crate) type Group<'a> = Members<dyn Fn(usize) -> usize + 'a>;

impl<F: Fn(usize) -> usize + ?Sized> Members<F> {
    pub fn rank(&self, index: usize) -> usize {
        (self.rank)(index)
    }

    /// The index `distance` places above this rank's, around the ring. `distance` is at most the size.
    pub fn ahead(&self, distance: usize) -> usize {
        let index = self.me + distance;
        if index >= self.size { index - self.size } else { index }
    }

    pub fn behind(&self, distance: usize) -> usize {
        self.ahead(self.size - distance)
    }

    /// The other ranks, upwards from this one, so that not all start on the same target.
    pub fn readers(&self) -> impl Iterator<Item = usize> + Clone {
        (1..self.size).map(|distance| self.rank(self.ahead(distance)))
    }

    /// The other ranks, in the order in which their messages to [`Self::readers`] arrive.
    pub fn writers(&self) -> impl Iterator<Item = usize> + Clone {
        (1..self.size).map(|distance| self.rank(self.behind(distance)))
    }
}
