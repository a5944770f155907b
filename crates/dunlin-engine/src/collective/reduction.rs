//! Reduction operations, and calling the program's own.

use dunlin_coll::{Area, Place, Schedule, Side, Step};
use dunlin_data::{Buffer, Datatype, Kernel};
use std::sync::Arc;

#[derive(Clone)]
pub enum Reduction {
    Predefined(Kernel),
    User(Arc<UserOp>),
}

impl Reduction {
    #[inline(always)]
    pub(super) fn unit(&self) -> usize {
        match self {
            Self::Predefined(kernel) => kernel.unit(),
            Self::User(op) => op.datatype.size().max(1),
        }
    }
}

/// Combines `count` items: `(left, right, count)`, with the result in `right`.
pub type UserFunction = dyn Fn(*const u8, *mut u8, usize) + Send + Sync;

/// The program's own operation. It is called with no lock held, on items laid out as `datatype` says.
pub struct UserOp {
    pub datatype: Datatype,
    pub function: Box<UserFunction>,
}

/// Memory that is aligned for any element. It starts as zeros, so that ranks that disagree on a size pass on nothing
/// uninitialised.
#[derive(Default)]
pub struct Scratch(Vec<Line>);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

impl Scratch {
    pub fn new(bytes: usize) -> Self {
        Self(vec![Line([0; 64]); bytes.div_ceil(size_of::<Line>())])
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.0.len() * size_of::<Line>()
    }

    #[inline(always)]
    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// A [`Step::Reduce`] with the program's operation, on packed items.
pub struct UserStep {
    pub op: Arc<UserOp>,
    pub left: *const u8,
    pub right: *const u8,
    pub into: *mut u8,
    pub bytes: usize,
}

impl UserStep {
    /// # Safety
    /// The pointers are valid as [`Step::Reduce`] describes.
    pub unsafe fn run(&self) {
        let &Self { ref op, left, right, into, bytes } = self;
        let (datatype, count) = (&op.datatype, bytes / op.datatype.size());
        let items = |base: *mut u8| Buffer::new(base, count, datatype).expect("part of a buffer that was checked");
        // SAFETY: the caller's promise. Each scratch block covers the true extent of `count` items.
        unsafe {
            if items(into).as_contiguous() == Some(into) && left != into {
                std::ptr::copy(right, into, if right == into { 0 } else { bytes });
                return (op.function)(left, into, count);
            }
            // The function may also touch whole structs, padding included, so the nominal bounds count too.
            let last = (count as isize - 1) * datatype.extent();
            let low = datatype.true_lb().min(datatype.lb().max(datatype.true_lb() - 64)) + last.min(0);
            let high = datatype.true_lb() + datatype.true_extent() + 64 + last.max(0);
            let low = low & !63;
            let [(_left, left), (_right, right)] = [left, right].map(|packed| {
                let mut memory = Scratch::new((high - low) as usize);
                let base = memory.start().wrapping_offset(-low);
                items(base).unpack(0, packed, bytes);
                (memory, base)
            });
            (op.function)(left, right, count);
            items(right).pack(0, into, bytes);
        }
    }
}

/// Rewrites a schedule to receive into scratch and reduce at the end of the round, because the program's operation
/// cannot be called while a frame is being read.
pub fn separate_reductions(schedule: &mut Schedule) {
    let spare = schedule.scratch;
    for phase in &mut schedule.phases {
        let (mut next, mut later) = (spare, Vec::new());
        for step in std::mem::take(&mut phase.steps).into_iter().chain([Step::Wait]) {
            let Step::ReceiveReduce { from, incoming, with, into, bytes } = step else {
                let ends_round = step == Step::Wait;
                phase.steps.push(step);
                if ends_round {
                    phase.steps.append(&mut later);
                    next = spare;
                }
                continue;
            };
            let message = Place { area: Area::Scratch, offset: next.next_multiple_of(size_of::<Line>()) };
            next = message.offset + bytes;
            schedule.scratch = schedule.scratch.max(next);
            phase.steps.push(Step::Receive { from, into: message, bytes });
            let (left, right) = if incoming == Side::Left { (message, with) } else { (with, message) };
            later.push(Step::Reduce { left, right, into, bytes });
        }
    }
}
