//! What the ranks of a window send each other. A frame holds whole records, or more of the last record's data.

use super::{Window, WindowId};
use crate::CommId;
use bytemuck::{CheckedBitPattern, NoUninit};
use dunlin_data::{Element, Kernel, Named, Op};
use dunlin_transport::Peer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u8)]
pub enum Kind {
    Put,
    Get,
    Accumulate,
    GetAccumulate,
    /// The data is the new value and then the expected one.
    Swap,
    /// Asks for an empty reply, which shows that all earlier records have been served.
    Flush,
    /// The origin's later records wait until it has the lock. `at` is 1 if that is exclusive.
    Lock,
    Unlock,
    /// The data is a serialised datatype, to be kept as `layout`.
    Layout,
    /// The data is the next bytes that the origin awaits.
    Reply,
    /// The memory at `at` is not in the window, and the next `len` bytes that the origin awaits will not come.
    Refusal,
    Post,
    Complete,
    /// A lock that the receiver signed for has been released.
    Nudge,
}

/// Where a record's `len` bytes of data are.
#[derive(Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u8)]
pub enum Data {
    Absent,
    Inline,
    /// In the frames that follow.
    Sequel,
}

#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub struct Record {
    pub kind: Kind,
    pub data: Data,
    /// One more than the index of the target's datatype among those sent, or 0 for plain bytes.
    pub layout: u16,
    /// The operation, and then one more than the element's type and its index's, where there are such.
    pub reduction: [u8; 4],
    /// The receiver's.
    pub window: u32,
    pub sender: u32,
    /// Bytes from the start of the target's memory.
    pub at: usize,
    pub len: usize,
}

impl Record {
    pub fn window(&self) -> WindowId {
        WindowId(CommId::from_bits(self.window))
    }

    pub fn set_reduction(&mut self, op: Op, element: Option<Element>) {
        let [value, index] = match element {
            None => [0, 0],
            Some(Element::Named(named)) => [named as u8 + 1, 0],
            Some(Element::Pair(value, index)) => [value as u8 + 1, index as u8 + 1],
        };
        self.reduction = [op as u8, value, index, 0];
    }

    pub fn kernel(&self) -> Option<Kernel> {
        let [op, value, index, _] = self.reduction.map(usize::from);
        let [value, index] = [value, index].map(|code| Named::ALL.get(code.wrapping_sub(1)).copied());
        let element = value.map(|value| index.map_or(Element::Named(value), |index| Element::Pair(value, index)));
        Kernel::of_element(*Op::ALL.get(op)?, element)
    }
}

impl Window {
    /// A record for a member, with no more in it than its kind.
    pub(super) fn record(&self, rank: u32, kind: Kind) -> (Peer, Record) {
        let ((peer, window), sender) = (self.roster.local.address(rank), self.rank);
        (peer, Record { kind, data: Data::Absent, layout: 0, reduction: [0; 4], window, sender, at: 0, len: 0 })
    }
}
