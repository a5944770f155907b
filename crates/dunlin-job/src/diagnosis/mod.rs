//! What ranks say of their waits and their faults, and the reports that are made of that. It does no I/O.
//!
//! A deadlock is proved by two snapshots. A rank that has been idle for a while offers a [`Standstill`]. Once all ranks
//! have, and the balances cancel, the launcher sends an inquiry. If every rank then looks for work again and answers
//! with the same standstill, there was a moment at which none could act and nothing was on its way.

mod deadlock;
mod findings;
mod folding;
mod site;
mod status;
mod terms;
mod testimony;
mod waits;

pub use deadlock::report_deadlock;
pub use findings::{Finding, Intent, Signature, report_findings};
pub use folding::Sentence;
pub use site::{Atlas, Scene, Site};
pub use status::{Process, Sighting, report_status};
pub use terms::Terms;
pub use testimony::{Account, Comm, Evidence, Member, Message, Standstill, Testimony, Wait};

/// The exit code of a job that ends in a deadlock.
pub const DEADLOCK_CODE: u8 = 1;
