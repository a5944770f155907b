//! Groups: ordered sets of processes.

mod holds;

pub(crate) use holds::{has_guest, note_job_size};

use crate::{Result, error};
use dunlin_transport::Peer;
use hashbrown::HashMap;
use std::sync::{Arc, OnceLock};

/// An ordered set of processes. Cloning is cheap, and an evenly spaced group takes no memory for its members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group(Members);

/// A group has one form only, which makes the derived equality right: unless it has a guest it is `Spaced` whenever it can
/// be, with a stride of 1 below two members and a first peer of 0 when empty.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Members {
    Spaced { first: u32, stride: i32, size: u32 },
    Listed(Arc<List>),
}

#[derive(Debug)]
struct List {
    peers: Box<[Peer]>,
    ranks: OnceLock<HashMap<Peer, u32>>,
}

impl List {
    fn members(peers: Box<[Peer]>) -> Members {
        holds::count(&peers, 1);
        Members::Listed(Arc::new(Self { peers, ranks: OnceLock::new() }))
    }
}

impl Drop for List {
    fn drop(&mut self) {
        holds::count(&self.peers, -1);
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.peers == other.peers
    }
}

impl Eq for List {}

/// How alike two groups or communicators are. Greater values are less alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Similarity {
    /// The same members in the same order; of communicators, the same one.
    Identical,
    /// Different communicators over identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    Unequal,
}

impl Group {
    pub const fn empty() -> Self {
        Self::range(Peer(0), 0)
    }

    /// `size` consecutive peers.
    pub const fn range(first: Peer, size: u32) -> Self {
        Self(Members::Spaced { first: if size == 0 { 0 } else { first.0 }, stride: 1, size })
    }

    #[inline]
    pub fn size(&self) -> u32 {
        match &self.0 {
            Members::Spaced { size, .. } => *size,
            Members::Listed(list) => list.peers.len() as u32,
        }
    }

    /// The process that has `rank`, which must be below the size.
    #[inline]
    pub fn peer(&self, rank: u32) -> Peer {
        debug_assert!(rank < self.size());
        match &self.0 {
            Members::Spaced { first, stride, .. } => Peer(first.wrapping_add(rank.wrapping_mul(*stride as u32))),
            Members::Listed(list) => list.peers[rank as usize],
        }
    }

    pub fn rank_of(&self, peer: Peer) -> Option<u32> {
        match &self.0 {
            &Members::Spaced { first, stride, size } => {
                let (offset, stride) = (i64::from(peer.0) - i64::from(first), i64::from(stride));
                u32::try_from(offset / stride).ok().filter(|&rank| offset % stride == 0 && rank < size)
            }
            Members::Listed(list) => list.ranks.get_or_init(|| self.peers().zip(0..).collect()).get(&peer).copied(),
        }
    }

    pub fn contains(&self, peer: Peer) -> bool {
        self.rank_of(peer).is_some()
    }

    /// The members in rank order.
    pub fn peers(&self) -> impl ExactSizeIterator<Item = Peer> + Clone + '_ {
        (0..self.size()).map(|rank| self.peer(rank))
    }

    /// Never [`Similarity::Congruent`], which only communicators can be.
    pub fn compare(&self, other: &Self) -> Similarity {
        if self == other {
            Similarity::Identical
        } else if self.size() == other.size() && self.peers().all(|peer| other.contains(peer)) {
            Similarity::Similar
        } else {
            Similarity::Unequal
        }
    }

    /// This group's members, then the rest of `other`'s.
    pub fn union(&self, other: &Self) -> Self {
        self.peers().chain(other.peers().filter(|&peer| !self.contains(peer))).collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.peers().filter(|&peer| other.contains(peer)).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.peers().filter(|&peer| !other.contains(peer)).collect()
    }

    /// The members that have `ranks`, in that order.
    pub fn incl(&self, ranks: &[i32]) -> Result<Self> {
        self.include(ranks.iter().map(|&rank| rank.into()))
    }

    /// The members that do not have `ranks`.
    pub fn excl(&self, ranks: &[i32]) -> Result<Self> {
        self.exclude(ranks.iter().map(|&rank| rank.into()))
    }

    /// As [`Self::incl`], with ranks given as (first, last, stride).
    pub fn range_incl(&self, ranges: &[[i32; 3]]) -> Result<Self> {
        self.include(expand(ranges)?)
    }

    /// As [`Self::excl`], with ranks given as (first, last, stride).
    pub fn range_excl(&self, ranges: &[[i32; 3]]) -> Result<Self> {
        self.exclude(expand(ranges)?)
    }

    /// The rank in `other` of the member that has `rank` here. `MPI_PROC_NULL` is the caller's to pass through.
    pub fn translate(&self, rank: i32, other: &Self) -> Result<Option<u32>> {
        Ok(other.rank_of(self.peer(self.check_rank(rank.into())?)))
    }

    fn include(&self, ranks: impl Iterator<Item = i64> + Clone) -> Result<Self> {
        self.mark(ranks.clone())?;
        Ok(ranks.map(|rank| self.peer(rank as u32)).collect())
    }

    fn exclude(&self, ranks: impl Iterator<Item = i64>) -> Result<Self> {
        Ok(self.peers().zip(self.mark(ranks)?).filter(|&(_, listed)| !listed).map(|(peer, _)| peer).collect())
    }

    /// Says for each rank whether it is listed. A list longer than the group fails early, as it must repeat a rank.
    fn mark(&self, ranks: impl Iterator<Item = i64>) -> Result<Vec<bool>> {
        let mut listed = vec![false; self.size() as usize];
        for rank in ranks {
            if std::mem::replace(&mut listed[self.check_rank(rank)? as usize], true) {
                return Err(error!(Rank, "rank {rank} is listed twice"));
            }
        }
        Ok(listed)
    }

    fn check_rank(&self, rank: i64) -> Result<u32> {
        match (u32::try_from(rank), self.size()) {
            (Ok(rank), size) if rank < size => Ok(rank),
            (_, 0) => Err(error!(Rank, "rank {rank} is not in the group, which is empty")),
            (_, size) => Err(error!(Rank, "rank {rank} is not in the group, which has ranks 0 to {}", size - 1)),
        }
    }
}

/// The ranks that (first, last, stride) triplets stand for.
fn expand(ranges: &[[i32; 3]]) -> Result<impl Iterator<Item = i64> + Clone + '_> {
    for &[first, last, stride] in ranges {
        if stride == 0 || (stride > 0 && first > last) || (stride < 0 && first < last) {
            return Err(error!(Arg, "stride {stride} does not lead from rank {first} to rank {last}"));
        }
    }
    Ok(ranges.iter().flat_map(|range| {
        let [first, last, stride] = range.map(i64::from);
        (0..=(last - first) / stride).map(move |step| first + step * stride)
    }))
}

/// The peers must be distinct.
impl FromIterator<Peer> for Group {
    fn from_iter<I: IntoIterator<Item = Peer>>(peers: I) -> Self {
        let peers: Box<[Peer]> = peers.into_iter().collect();
        let gap = |pair: &[Peer]| pair[1].0.checked_signed_diff(pair[0].0);
        match *peers {
            [] => Self::empty(),
            _ if holds::guests(&peers).next().is_some() => Self(List::members(peers)),
            [only] => Self::range(only, 1),
            [first, ..] => match gap(&peers) {
                Some(stride) if peers.windows(2).all(|pair| gap(pair) == Some(stride)) => {
                    Self(Members::Spaced { first: first.0, stride, size: peers.len() as u32 })
                }
                _ => Self(List::members(peers)),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorClass;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn group(peers: &[u32]) -> Group {
        peers.iter().copied().map(Peer).collect()
    }

    fn members(group: &Group) -> Vec<u32> {
        group.peers().map(|peer| peer.0).collect()
    }

    /// Distinct peers below 24, evenly spaced or not.
    fn peers() -> impl Strategy<Value = Vec<u32>> {
        let spaced = (0..24u32, 1..5usize, any::<bool>()).prop_map(|(edge, stride, down)| match down {
            true => (0..edge).rev().step_by(stride).collect(),
            false => (edge..24).step_by(stride).collect(),
        });
        prop_oneof![spaced, proptest::sample::subsequence(Vec::from_iter(0..24), 0..=24).prop_shuffle()]
    }

    #[test]
    fn evenly_spaced_members_need_no_list() {
        assert_eq!(group(&[9, 6, 3]).0, Members::Spaced { first: 9, stride: -3, size: 3 });
        assert_eq!(group(&[4, 5, 6]), Group::range(Peer(4), 3));
        assert_eq!(Group::range(Peer(4), 0), Group::empty());
        assert_eq!(group(&[u32::MAX, 0]).rank_of(Peer(0)), Some(1));
        assert_eq!(size_of::<Group>(), 16);
    }

    #[test]
    fn ranges_run_both_ways_and_may_end_past_the_group() {
        let ten = Group::range(Peer(10), 10);
        assert_eq!(members(&ten.range_incl(&[[8, 1, -3], [1, 10, 6], [0, 0, -1]]).unwrap()), [18, 15, 12, 11, 17, 10]);
        assert_eq!(members(&ten.range_excl(&[[9, 0, -2], [2, 4, 2]]).unwrap()), [10, 16, 18]);
    }

    #[test]
    fn errors_name_the_value() {
        let four = Group::range(Peer(0), 4);
        let (rank, arg) = (ErrorClass::Rank, ErrorClass::Arg);
        for (result, class, sentence) in [
            (four.incl(&[4]), rank, "rank 4 is not in the group, which has ranks 0 to 3"),
            (four.excl(&[-1]), rank, "rank -1 is not in the group, which has ranks 0 to 3"),
            (four.incl(&[1, 2, 1]), rank, "rank 1 is listed twice"),
            (Group::empty().incl(&[0]), rank, "rank 0 is not in the group, which is empty"),
            (four.range_incl(&[[0, i32::MAX, 1]]), rank, "rank 4 is not in the group, which has ranks 0 to 3"),
            (four.range_excl(&[[0, 3, 0]]), arg, "stride 0 does not lead from rank 0 to rank 3"),
            (four.range_incl(&[[3, 0, 1]]), arg, "stride 1 does not lead from rank 3 to rank 0"),
        ] {
            assert_eq!(result, Err(crate::Error::new(class, sentence)));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn operations_agree_with_plain_lists(a in peers(), b in peers()) {
            let (first, second) = (group(&a), group(&b));
            prop_assert_eq!(&members(&first), &a);
            let (common, own): (Vec<u32>, Vec<u32>) = a.iter().partition(|peer| b.contains(peer));
            let all: Vec<u32> = a.iter().chain(b.iter().filter(|peer| !a.contains(peer))).copied().collect();
            prop_assert_eq!(first.intersection(&second), group(&common));
            prop_assert_eq!(first.difference(&second), group(&own));
            prop_assert_eq!(first.union(&second), group(&all));
            prop_assert_eq!(first.compare(&second) == Similarity::Unequal, all.len() > common.len());
            for (rank, peer) in (0..).zip(&a) {
                let expected = b.iter().position(|other| other == peer).map(|rank| rank as u32);
                prop_assert_eq!(first.translate(rank, &second), Ok(expected));
            }
        }

        #[test]
        fn incl_and_excl_split_a_group(a in peers(), ranks in peers()) {
            let whole = group(&a);
            let ranks: Vec<i32> = ranks.iter().filter(|&&rank| rank < whole.size()).map(|&rank| rank as i32).collect();
            let chosen = whole.incl(&ranks).unwrap();
            prop_assert_eq!(members(&chosen), ranks.iter().map(|&rank| a[rank as usize]).collect::<Vec<_>>());
            prop_assert_eq!(whole.excl(&ranks), Ok(whole.difference(&chosen)));
            let joined = chosen.union(&whole);
            let expected = if members(&joined) == a { Similarity::Identical } else { Similarity::Similar };
            prop_assert_eq!(joined.compare(&whole), expected);
        }
    }
}
