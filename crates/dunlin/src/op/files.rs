//! Reading and writing files.

use super::form::Blocking;
use super::p2p::holds;
use super::{Context, Form, Operand, OperandMut, Operation};
use crate::access::never_unwinding;
use crate::buffer::region::Region;
use crate::error::Inner;
use crate::landing::{Kind, Landing, Role};
use crate::{File, Message, Status};
use dunlin_data::{Datatype, Named};
use dunlin_io::{Access, Direction, Items, Manner, Position};
use std::rc::Rc;

/// An access to a file, without its buffer.
#[derive(Debug)]
struct Target(Rc<dunlin_io::File>, Access);

impl Target {
    fn new<T: Message>(file: &File<T>, direction: Direction) -> Self {
        Self(file.share(), Access { direction, position: Position::Individual, manner: Manner::Independent })
    }

    /// # Safety
    /// The memory is valid for the direction until the access is over.
    unsafe fn perform<F: Form>(&self, memory: Region) -> Inner<F::Done> {
        let items = Items { memory, datatype: Datatype::named(Named::Byte).clone(), converter: None };
        // SAFETY: the caller's promise.
        never_unwinding(|| unsafe { F::file(&self.0, self.1, items) })
    }
}

macro_rules! transfers {
    ($($Type:ident $name:literal)*) => {$(
        #[doc = concat!("The operation that [`", $name, "`] makes.")]
        #[derive(Debug)]
        #[must_use = "an operation does nothing until it is called or started"]
        pub struct $Type<B> {
            buffers: B,
            target: Target,
        }

        impl<B> $Type<B> {
            /// Starts at this item of the view, and moves no position.
            pub fn at(mut self, position: u64) -> Self {
                self.target.1.position = Position::At(position.min(i64::MAX as u64) as i64);
                self
            }

            /// Uses the position that the ranks share. [Together](Self::together), they take it in their order, and
            /// starting waits for them all.
            pub fn shared(mut self) -> Self {
                self.target.1.position = Position::Shared;
                self
            }

            /// Makes it collective.
            pub fn together(mut self) -> Self {
                self.target.1.manner = Manner::Collective;
                self
            }
        }
    )*};
}

transfers!(Read "read" Write "write");

/// Reads from a file at this rank's position, which moves on as the operation starts. The status has the count.
///
/// Any communicator can call or start it.
pub fn read<R: OperandMut>(file: &File<R::Item>, room: R) -> Read<R> {
    Read { buffers: room, target: Target::new(file, Direction::Read) }
}

/// Writes to a file at this rank's position, which moves on as the operation starts.
///
/// Any communicator can call or start it. If its request is dropped, a failure is left to the file's next sync or close.
///
/// ```
/// # use dunlin::{File, op};
/// # dunlin::launch(2); dunlin::run(|world| {
/// # let path = std::env::temp_dir().join(format!("dunlin-{}", world.all_reduce(&std::process::id(), dunlin::Max)?));
/// let file = File::create(world, &path)?;
/// let request = world.start(op::write(&file, vec![0.5; 100]).at(100 * world.rank() as u64).together())?;
/// // Other work can go here.
/// request.wait()?;
/// file.close()?;
/// # std::fs::remove_file(path).ok(); Ok(()) });
/// ```
pub fn write<S: Operand>(file: &File<S::Item>, data: S) -> Write<S> {
    Write { buffers: data, target: Target::new(file, Direction::Write) }
}

impl<R: OperandMut> Read<R> {
    unsafe fn perform_with<F: Form>(&mut self, landing: &mut Landing) -> Inner<F::Done> {
        let room = self.buffers.target()?;
        landing.watch(R::Item::LAYOUT, std::slice::from_ref(&room));
        // SAFETY: the caller keeps the operand.
        unsafe { self.target.perform::<F>(room) }
    }

    pub(crate) fn run(mut self) -> Inner<usize> {
        let mut landing = Landing::default();
        // SAFETY: the operand is held until the access is over and the landing is finished.
        unsafe {
            let outcome = self.perform_with::<Blocking>(&mut landing);
            landing.finish(Self::KIND, outcome).map(|status| status.count)
        }
    }
}

impl<S: Operand> Write<S> {
    pub(crate) fn run(self) -> Inner<()> {
        // SAFETY: the operand is held until the access is over.
        unsafe { self.target.perform::<Blocking>(self.buffers.source()?) }.map(drop)
    }
}

// SAFETY: it writes only its operand, which the landing watches.
unsafe impl<R: OperandMut> Operation for Read<R> {
    holds!(R, Status);
    const KIND: &'static Kind = &Kind { name: "File::read", item: R::Item::LAYOUT, role: Role::Read };

    unsafe fn perform<F: Form>(&mut self, context: Context<'_>) -> Inner<F::Done> {
        // SAFETY: the caller's promise.
        unsafe { self.perform_with::<F>(context.landing) }
    }
}

// SAFETY: it only reads its operand.
unsafe impl<S: Operand> Operation for Write<S> {
    holds!(S);
    const KIND: &'static Kind = &Kind { name: "File::write", item: S::Item::LAYOUT, role: Role::Write };

    unsafe fn perform<F: Form>(&mut self, _: Context<'_>) -> Inner<F::Done> {
        // SAFETY: the caller keeps the operand.
        unsafe { self.target.perform::<F>(self.buffers.source()?) }
    }
}
