//! A collective's arguments.

use super::Reduction;
use crate::span::{Source, Span, overlaps};
use crate::{CommId, Engine, Error, ErrorClass, Result, error};
use dunlin_coll::{Blocks, Call, Collective, Root, Team};
use dunlin_data::Buffer;
use smallvec::SmallVec;

/// The root argument, as the program gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootArg {
    /// The collective has no root.
    None,
    Rank(i32),
    /// `MPI_ROOT`.
    Me,
    /// `MPI_PROC_NULL`.
    Null,
}

/// Which buffers count in a call on this rank, and how many blocks each holds. The others' arguments are ignored.
#[derive(Clone, Copy, Debug)]
pub struct Roles {
    pub(super) comm: CommId,
    pub(super) collective: Collective,
    pub(super) root: Root,
    pub(super) in_place: bool,
    pub send: Option<usize>,
    /// A broadcast's one buffer is this one.
    pub receive: Option<usize>,
}

/// One side's memory.
#[derive(Clone)]
pub struct Data {
    /// All of it, unless `varied` lists pieces.
    pub(super) whole: Buffer,
    varied: Option<Box<Varied>>,
}

#[derive(Clone, Default)]
struct Varied {
    sizes: SmallVec<usize, 8>,
    /// Each with the packed offset at which it ends. Blocks that touch are one piece.
    pieces: Vec<(usize, Buffer)>,
}

impl From<Buffer> for Data {
    /// Blocks of one size, back to back.
    #[inline(always)]
    fn from(whole: Buffer) -> Self {
        Self { whole, varied: None }
    }
}

impl Default for Data {
    /// For a side that does not count.
    #[inline(always)]
    fn default() -> Self {
        Buffer::contiguous(std::ptr::null_mut(), 0).into()
    }
}

impl FromIterator<Buffer> for Data {
    /// The blocks of a `v` or `w` form.
    fn from_iter<I: IntoIterator<Item = Buffer>>(blocks: I) -> Self {
        let (mut varied, mut end) = (Box::<Varied>::default(), 0);
        for block in blocks {
            varied.sizes.push(block.len());
            end += block.len();
            if let Some((last_end, last)) = varied.pieces.last_mut()
                && let Some(start) = last.as_contiguous()
                && block.as_contiguous() == Some(start.wrapping_add(last.len()))
            {
                (*last_end, *last) = (end, Buffer::contiguous(start, last.len() + block.len()));
            } else if !block.is_empty() {
                varied.pieces.push((end, block));
            }
        }
        let whole = if varied.pieces.len() == 1 { varied.pieces.remove(0).1 } else { Self::default().whole };
        Self { whole, varied: Some(varied) }
    }
}

impl Data {
    /// Blocks of these sizes, back to back. For `ReduceScatter`'s receive side, the sizes are what each rank gets.
    #[inline]
    pub fn with_sizes(whole: Buffer, sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut varied = Box::<Varied>::default();
        varied.sizes.extend(sizes);
        Self { whole, varied: Some(varied) }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.varied.as_ref().and_then(|varied| varied.pieces.last()).map_or(self.whole.len(), |last| last.0)
    }

    #[inline(always)]
    fn sizes(&self) -> &[usize] {
        self.varied.as_ref().map_or(&[], |varied| &varied.sizes)
    }

    #[inline(always)]
    fn block_bytes(&self, blocks: Option<usize>) -> usize {
        match blocks {
            _ if self.varied.is_some() => 0,
            Some(1) => self.whole.len(),
            blocks => self.whole.len().checked_div(blocks.unwrap_or(0)).unwrap_or(0),
        }
    }

    /// The address of the bytes, if they lie in one piece.
    #[inline(always)]
    pub(super) fn as_plain(&self) -> Option<*mut u8> {
        self.whole.as_contiguous().filter(|_| self.varied.as_ref().is_none_or(|varied| varied.pieces.is_empty()))
    }

    pub(super) fn span(&self, offset: usize, len: usize) -> Span {
        match &self.varied {
            Some(varied) if !varied.pieces.is_empty() => varied.span(offset, len),
            _ => Span::part_of(&self.whole, offset, len),
        }
    }
}

impl Varied {
    #[inline(never)]
    fn span(&self, offset: usize, len: usize) -> Span {
        let mut parts = overlaps(&self.pieces, offset, len).map(|(piece, at, _, len)| Span::part_of(piece, at, len));
        match parts.next() {
            Some(first) if first.len() == len => first,
            first => Span::joined(first.into_iter().chain(parts)),
        }
    }
}

/// All the arguments of a collective.
#[derive(Clone)]
pub struct CollectiveCall {
    pub roles: Roles,
    pub send: Data,
    pub receive: Data,
    pub reduction: Option<Reduction>,
}

impl CollectiveCall {
    /// Refuses a call in which this rank's block to itself has two lengths. Steps use one length for both sides.
    #[inline(always)]
    pub(super) fn check_own_block(&self, team: &Team) -> Result<()> {
        let Roles { collective, send: send @ Some(_), receive: receive @ Some(_), .. } = self.roles else {
            return Ok(());
        };
        if self.reduction.is_some() || team.remote_size > 0 || collective.is_neighborhood() {
            return Ok(());
        }
        let own =
            |data: &Data, blocks| data.sizes().get(team.rank as usize).copied().unwrap_or(data.block_bytes(blocks));
        match (own(&self.send, send), own(&self.receive, receive)) {
            (sent, expected) if sent == expected => Ok(()),
            (sent, expected) => Err(Error::new(
                if sent > expected { ErrorClass::Truncate } else { ErrorClass::Count },
                format_args!(
                    "the send arguments give this rank {sent} bytes, but the receive arguments expect {expected}"
                ),
            )),
        }
    }

    /// What the schedule depends on.
    #[inline(always)]
    pub(super) fn describe(&self) -> (Call, Blocks<'_>) {
        let Roles { collective, root, in_place, send, receive, .. } = self.roles;
        let (mut send_bytes, mut receive_bytes) = (self.send.block_bytes(send), self.receive.block_bytes(receive));
        if collective == Collective::ReduceScatter {
            send_bytes = 0;
        } else if in_place || collective == Collective::Bcast || self.reduction.is_some() {
            send_bytes = send_bytes.max(receive_bytes);
            receive_bytes = send_bytes;
        }
        let unit = self.reduction.as_ref().map_or(1, Reduction::unit);
        let call = Call { collective, root, in_place, send_bytes, receive_bytes, unit };
        (call, Blocks { send: self.send.sizes(), receive: self.receive.sizes() })
    }
}

impl Engine {
    /// Checks a call's communicator and root. `in_place` is whether the argument that may be `MPI_IN_PLACE` is: the
    /// receive buffer of a scatter, or the send buffer of anything else.
    #[inline(always)]
    pub fn roles(&self, id: CommId, collective: Collective, root: RootArg, in_place: bool) -> Result<Roles> {
        use Collective::*;
        let comm = if matches!(collective, Scan | Exscan) { self.intracomm(id)? } else { self.comm(id)? };
        let team = &comm.roster.team;
        let (inter, local, peers) = (team.remote_size > 0, team.size as usize, comm.targets.group.size() as usize);
        // A leaf has a block of its own: any rank of an intracommunicator, or one in the group opposite the root.
        let (root, is_root, is_leaf) = match root {
            RootArg::None => (Root::None, false, true),
            RootArg::Rank(rank) if rank as usize >= peers => {
                return Err(comm.no_such_rank(ErrorClass::Root, "root", rank));
            }
            RootArg::Rank(rank) if inter => (Root::Member(team.size + rank as u32), false, true),
            RootArg::Rank(rank) => (Root::Member(rank as u32), rank as u32 == team.rank, true),
            RootArg::Me if inter => (Root::Member(team.rank), true, false),
            RootArg::Null if inter => (Root::None, false, false),
            RootArg::Me | RootArg::Null => {
                return Err(error!(Root, "the root is MPI_ROOT or MPI_PROC_NULL, which need an intercommunicator"));
            }
        };
        let (own, at_root) = (is_leaf.then_some(1), is_root.then_some(peers));
        let (mut send, mut receive) = match collective {
            Barrier => (None, None),
            Bcast => (None, (is_root || is_leaf).then_some(1)),
            Gather | Gatherv => (own, at_root),
            Scatter | Scatterv => (at_root, own),
            Reduce => (own, is_root.then_some(1)),
            Allgather | Allgatherv => (own, Some(peers)),
            Alltoall | Alltoallv => (Some(peers), Some(peers)),
            Allreduce | Scan | Exscan => (own, own),
            ReduceScatterBlock | ReduceScatter => (Some(local), if in_place { Some(local) } else { own }),
            NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv => {
                let neighbors =
                    team.neighbors.as_ref().ok_or_else(|| error!(Topology, "{} has no topology", comm.title()))?;
                let one_block = matches!(collective, NeighborAllgather | NeighborAllgatherv);
                (if one_block { own } else { Some(neighbors.destinations.len()) }, Some(neighbors.sources.len()))
            }
        };
        let in_place = in_place && is_leaf;
        if in_place {
            let to_neighbors = collective.is_neighborhood();
            if inter || to_neighbors || (root != Root::None && !is_root) {
                let place = if inter {
                    "on an intercommunicator"
                } else if to_neighbors {
                    "in this call"
                } else {
                    "except at the root"
                };
                return Err(error!(Buffer, "MPI_IN_PLACE is not allowed {place}"));
            }
            *(if matches!(collective, Scatter | Scatterv) { &mut receive } else { &mut send }) = None;
        }
        Ok(Roles { comm: id, collective, root, in_place, send, receive })
    }
}
