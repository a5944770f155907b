//! Reduction operations.

use super::Width;
use crate::args::{Address, Callback, Handle, OpHandle, TypeHandle};
use crate::fault::{Result, fault};
use crate::objects::table::Table;
use crate::objects::types::{buffer, check_apart};
use dunlin_data::{Buffer, Kernel, Op};
use dunlin_engine::{Reduction, UserOp};
use std::sync::Arc;

static OPERATIONS: Table<OpHandle, Operation> = Table::new();

#[derive(Clone, Copy)]
struct Operation {
    function: Callback,
    width: Width,
    commutes: bool,
}

/// The program's function with a datatype, whose handle stays valid for as long as the function may be given it.
struct Bound {
    operation: Operation,
    datatype: TypeHandle,
    /// The handle in the function's ABI.
    exported: u64,
    extent: isize,
}

impl Bound {
    fn apply(&self, left: *const u8, right: *mut u8, count: usize) {
        let most = if self.operation.width == Width::Large { usize::MAX } else { i32::MAX as usize };
        for done in (0..count).step_by(most) {
            let offset = done as isize * self.extent;
            // The processor is little-endian, so a pointer to a wide count or handle serves for a narrow one.
            let (mut count, mut datatype) = (most.min(count - done), self.exported);
            type Function = extern "C-unwind" fn(*const u8, *mut u8, *mut usize, *mut u64);
            // SAFETY: the program registered this function as an operation.
            let function = unsafe { self.operation.function.cast::<Function>() };
            function(left.wrapping_offset(offset), right.wrapping_offset(offset), &mut count, &mut datatype);
        }
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        // This fails only if the program has freed the type twice.
        self.datatype.release().ok();
    }
}

impl OpHandle {
    #[inline(always)]
    pub(super) fn predefined(self) -> Option<Op> {
        Some(match self {
            Self::SUM => Op::Sum,
            Self::MIN => Op::Min,
            Self::MAX => Op::Max,
            Self::PROD => Op::Prod,
            Self::BAND => Op::Band,
            Self::BOR => Op::Bor,
            Self::BXOR => Op::Bxor,
            Self::LAND => Op::Land,
            Self::LOR => Op::Lor,
            Self::LXOR => Op::Lxor,
            Self::MINLOC => Op::MinLoc,
            Self::MAXLOC => Op::MaxLoc,
            Self::REPLACE => Op::Replace,
            Self::NO_OP => Op::NoOp,
            _ => return None,
        })
    }

    /// The kernel of a predefined operation on a predefined type.
    #[inline(always)]
    pub(super) fn kernel(self, datatype: TypeHandle) -> Option<Kernel> {
        let op = self.predefined().filter(|op| !matches!(op, Op::Replace | Op::NoOp))?;
        Kernel::of_named(op, datatype.named()?)
    }

    /// The operation on items of `datatype`.
    #[inline]
    pub(super) fn on(self, datatype: TypeHandle) -> Result<Reduction> {
        self.kernel(datatype).map_or_else(|| self.on_any(datatype), |kernel| Ok(Reduction::Predefined(kernel)))
    }

    #[inline(never)]
    fn on_any(self, handle: TypeHandle) -> Result<Reduction> {
        let datatype = handle.committed()?.clone();
        let Some(op) = self.predefined() else {
            let operation = *OPERATIONS.get(self)?;
            handle.retain()?;
            let exported = handle.export(operation.function.abi);
            let bound = Bound { operation, datatype: handle, exported, extent: datatype.extent() };
            let function = Box::new(move |left, right, count| bound.apply(left, right, count));
            return Ok(Reduction::User(Arc::new(UserOp { datatype, function })));
        };
        let (name, items) = (op.name(), datatype.as_named().map_or("this datatype", |named| named.name()));
        if matches!(op, Op::Replace | Op::NoOp) {
            return Err(fault!(Op, "{name} is only for one-sided communication"));
        }
        Kernel::find(op, &datatype)
            .map(Reduction::Predefined)
            .ok_or_else(|| fault!(Op, "{name} is not defined on {items}"))
    }
}

pub fn op_create(width: Width, function: Callback, commutes: bool) -> Result<OpHandle> {
    super::check_running()?;
    OPERATIONS.insert(Operation { function: function.required()?, width, commutes })
}

pub fn op_free(op: &mut OpHandle) -> Result<()> {
    super::check_running()?;
    OPERATIONS.release(*op)?;
    *op = OpHandle::NULL;
    Ok(())
}

pub fn op_commutative(op: OpHandle) -> Result<bool> {
    match op.predefined() {
        Some(op) => Ok(!matches!(op, Op::Replace | Op::NoOp)),
        None => Ok(OPERATIONS.get(op)?.commutes),
    }
}

pub fn reduce_local(input: Address, output: Address, count: i64, datatype: TypeHandle, op: OpHandle) -> Result<()> {
    let (left, right) = (buffer(input, count, datatype)?, buffer(output, count, datatype)?);
    check_apart(&left, &right)?;
    match op.on(datatype)? {
        Reduction::User(op) => (op.function)(input.start, output.start, count as usize),
        // SAFETY: the C caller promises both buffers, apart from each other.
        Reduction::Predefined(kernel) => unsafe { combine(kernel, &left, &right) },
    }
    Ok(())
}

/// # Safety
/// Both buffers are valid, of one length, and apart.
unsafe fn combine(kernel: Kernel, left: &Buffer, right: &Buffer) {
    /// Items with gaps are packed this many at a time, which stay in the cache.
    const BATCH: usize = 512;
    // SAFETY: the caller's promise, and each part fits the packed copies.
    unsafe {
        if let Some((from, into)) = left.as_contiguous().zip(right.as_contiguous()) {
            return kernel.apply(from, into, into, left.len());
        }
        let step = left.len().min(BATCH * kernel.unit());
        let [mut from, mut into] = [vec![0; step], vec![0; step]];
        let (from, into) = (from.as_mut_ptr(), into.as_mut_ptr());
        for offset in (0..left.len()).step_by(step) {
            let bytes = step.min(left.len() - offset);
            left.pack(offset, from, bytes);
            right.pack(offset, into, bytes);
            kernel.apply(from, into, into, bytes);
            right.unpack(offset, into, bytes);
        }
    }
}
