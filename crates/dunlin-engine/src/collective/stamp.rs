//! Stamps: the arguments of a collective on which all ranks must agree, packed into two words of every header.

use super::{CollectiveCall, Reduction};
use dunlin_coll::{Collective, Root, Team};
use dunlin_data::Op;
use dunlin_job::diagnosis::Terms;

/// `choices` holds the kind, the operation and the root, in that order from its low bit. Each counts from 1.
const OP_SHIFT: u32 = 5;
const ROOT_SHIFT: u32 = 9;
const USER_OP: u32 = 15;

const _: () = assert!(Op::ALL.len() < USER_OP as usize && Stamp::FINALIZE.choices < 1 << OP_SHIFT);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(4))]
pub struct Stamp {
    pub choices: u32,
    /// One more than the bytes of a block, or 0 where ranks may differ. It saturates.
    pub size: u32,
}

impl Stamp {
    /// For the engine's own exchanges.
    pub const SETUP: Self = Self { choices: Collective::ALL.len() as u32 + 1, size: 0 };
    pub const FINALIZE: Self = Self { choices: Self::SETUP.choices + 1, size: 0 };

    /// For a call with no root, and no size that the ranks share.
    #[inline(always)]
    pub const fn of_kind(collective: Collective) -> Self {
        Self { choices: collective as u32 + 1, size: 0 }
    }

    #[inline(always)]
    pub fn with_op(self, op: Option<Op>) -> Self {
        Self { choices: self.choices | op.map_or(0, |op| op as u32 + 1) << OP_SHIFT, ..self }
    }

    /// All but a predefined operation.
    pub fn of_shape(call: &CollectiveCall, team: &Team) -> Self {
        use Collective::*;
        let (described, blocks) = call.describe();
        let bytes = match described.collective {
            _ if team.remote_size > 0 => None,
            Bcast | Gather | Scatter | Allgather | Alltoall | Reduce | Allreduce | ReduceScatterBlock | Scan
            | Exscan => Some(described.send_bytes.max(described.receive_bytes)),
            ReduceScatter => Some(blocks.receive.iter().sum()),
            _ => None,
        };
        // The two groups of an intercommunicator agree only on the root's rank in its own group.
        let root = match described.root {
            Root::Member(member) => 1 + member.checked_sub(team.size).unwrap_or(member),
            Root::None => 0,
        };
        let op = if matches!(call.reduction, Some(Reduction::User(_))) { USER_OP } else { 0 };
        Self {
            choices: Self::of_kind(described.collective).choices | op << OP_SHIFT | root << ROOT_SHIFT,
            size: bytes.map_or(0, |bytes| u32::try_from(bytes + 1).unwrap_or(u32::MAX)),
        }
    }

    pub fn of(call: &CollectiveCall, team: &Team) -> Self {
        let op = if let Some(Reduction::Predefined(kernel)) = &call.reduction { Some(kernel.op()) } else { None };
        Self::of_shape(call, team).with_op(op)
    }

    pub fn terms(self) -> Terms {
        let (kind, op) = (self.choices % (1 << OP_SHIFT), (self.choices % (1 << ROOT_SHIFT)) >> OP_SHIFT);
        let call = match Collective::ALL.get(kind.wrapping_sub(1) as usize).map(|collective| collective.name()) {
            Some(name) => format!("MPI_{}{}", name[..1].to_uppercase(), &name[1..]),
            None if self == Self::FINALIZE => "MPI_Finalize".into(),
            None => Terms::SETUP.into(),
        };
        let op = op.checked_sub(1).map(|op| Op::ALL.get(op as usize).map_or("its own operation", |op| op.name()));
        Terms {
            call,
            root: (self.choices >> ROOT_SHIFT).checked_sub(1),
            op: op.map(String::from),
            bytes: self.size.checked_sub(1).filter(|_| self.size != u32::MAX),
        }
    }
}
