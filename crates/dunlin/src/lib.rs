//! MPI in safe Rust. The library and the launcher are both in this crate, so there is nothing else to install.
//!
//! ```
//! use dunlin::Sum;
//!
//! dunlin::launch(4);
//! dunlin::run(|world| {
//!     let total = world.all_reduce(&world.rank(), Sum)?;
//!     assert_eq!(total, 0 + 1 + 2 + 3);
//!     Ok(())
//! });
//! ```
//!
//! | to | see |
//! | --- | --- |
//! | start and join a job | [`launch`], [`run`], [`run_threaded`], [`macro@test`] |
//! | send, receive and run collectives, with results sized for you | [`Comm`] |
//! | do so in your own buffers, without blocking, or persistently | [`op`] |
//! | say what can be sent | [`trait@Message`], [`Buffer`], [`Strided`], [`Ragged`] |
//! | combine values | [`Reducer`] |
//! | read and write files together | [`File`], [`View`] |
//! | read and write other ranks' memory | [`Window`], [`Epoch`] |
//! | arrange ranks | [`Group`], [`Grid`], [`Comm::graph`] |
//! | balance loads, and batch tiny messages | [`balance`] |
//!
//! # Features
//!
//! | feature | adds |
//! | --- | --- |
//! | `serde` | `encode` and `decode`, for values that are not plain data |
//! | `ndarray` | `ndarray`'s arrays and views as buffers |
//! | `c` | `export_mpi!` and `Comm::to_raw`, for C libraries that use MPI |
//! | `derive`, `launch` (both default) | the derive macro; and [`launch`] and [`macro@test`] |

#![deny(missing_docs)]

mod access;
mod address;
pub mod balance;
mod buffer;
#[cfg(feature = "c")]
mod c;
mod comm;
mod error;
mod file;
mod job;
mod landing;
mod message;
pub mod op;
mod reducer;
mod request;
mod window;

pub use address::{AnyRank, AnyTag, Destination, Root, Source, Tag};
pub use buffer::{Blocks, BlocksMut, Buffer, BufferMut, Ragged, Strided};
pub use comm::{Claimed, Comm, Edge, Envelope, Grid, Group, Receive, Shared};
pub use error::{Error, ErrorKind, Result};
pub use file::{File, OpenOptions, View};
#[cfg(feature = "launch")]
pub use job::launch;
pub use job::{run, run_threaded};
pub use landing::Status;
pub use message::Message;
#[cfg(feature = "serde")]
pub use message::encoded::{Encoded, decode, encode};
pub use reducer::{And, Bits, Max, MaxLoc, Min, MinLoc, Number, Or, Product, Reducer, Sum, Xor};
pub use request::{Request, Scope};
pub use window::{Combiner, Epoch, Replace, Window};

/// Implements [`trait@Message`] for a struct whose fields are messages, or for an enum without fields.
///
/// The type must be `Copy`, and an enum needs an integer `repr`. A struct needs no `repr`: its fields travel in the
/// order in which they are declared, without padding. Any values of its fields may arrive, so do not derive this for a
/// type that keeps an invariant between them.
///
/// ```
/// #[derive(Clone, Copy, Debug, PartialEq, dunlin::Message)]
/// #[repr(u8)]
/// enum Charge { Negative, Positive }
///
/// #[derive(Clone, Copy, Debug, PartialEq, dunlin::Message)]
/// struct Particle { position: [f64; 3], charge: Charge }
///
/// # dunlin::launch(2); dunlin::run(|world| {
/// let mine = Particle { position: [0.0, 0.5, 1.0], charge: Charge::Positive };
/// assert_eq!(world.all_gather(&mine)?, [mine, mine]);
/// # Ok(()) });
/// ```
#[cfg(feature = "derive")]
pub use dunlin_derive::Message;

/// Runs a test as a job, once for each number of ranks, under `cargo test` or nextest.
///
/// The function takes `&Comm`, or [`Shared`] if its threads are to communicate, and returns `()` or a `Result`. The
/// tests are named `NAME::ranks_N`. `#[ignore]` and `#[should_panic]` may follow the attribute. A job is ended after
/// `MPIEXEC_TIMEOUT` seconds, or 300 if that is not set.
///
/// ```
/// #[dunlin::test(ranks = [1, 2, 5])]
/// fn everyone_is_counted(world: &dunlin::Comm) -> dunlin::Result<()> {
///     assert_eq!(world.all_reduce(&1, dunlin::Sum)?, world.size());
///     Ok(())
/// }
/// ```
#[cfg(feature = "launch")]
pub use dunlin_derive::test;

/// For the macros' expansions.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "c")]
    pub use crate::c::exports as c;
    #[cfg(feature = "launch")]
    pub use crate::job::testing::test;
    pub use crate::message::layout::{Field, Layout, replace_invalid};
    #[cfg(feature = "c")]
    pub use dunlin_c::{export_mpich_abi, export_standard_abi};
}
