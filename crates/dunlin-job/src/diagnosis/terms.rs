//! The arguments of a collective on which all ranks must agree.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Terms {
    pub call: String,
    pub root: Option<u32>,
    pub op: Option<String>,
    /// Of one block.
    pub bytes: Option<u32>,
}

impl Terms {
    /// The call of an exchange that the engine makes for itself.
    pub const SETUP: &str = "a function that sets up a communicator, window or file";

    /// The collective, as a rank that waits for it in `call` names it.
    pub(super) fn within(&self, call: &str) -> String {
        let has_own_exchanges = ["MPI_Win_", "MPI_File_"].iter().any(|prefix| call.starts_with(prefix));
        let is_completion = ["MPI_Wait", "MPI_Test", "MPI_Request_"].iter().any(|prefix| call.starts_with(prefix));
        match () {
            _ if call == self.call => self.to_string().replacen(call, "it", 1),
            _ if has_own_exchanges || self.call == Self::SETUP && !is_completion => "it".into(),
            _ => self.to_string(),
        }
    }

    /// A sentence that names both sides of the collective called `title`, the lower rank first.
    pub fn disagreement(&self, rank: u32, other: &Terms, other_rank: u32, title: &str) -> String {
        if other_rank < rank {
            return other.disagreement(other_rank, self, rank, title);
        }
        let subject = match () {
            _ if self.call != other.call => "kind",
            _ if self.root != other.root => "root",
            _ if self.op != other.op => "operation",
            _ => "size",
        };
        format!(
            "the ranks disagree on the {subject} of {title}: rank {rank} calls {self}, but rank {other_rank} calls {other}"
        )
    }
}

/// As in `MPI_Reduce (root 0, MPI_SUM, 8 bytes)`.
impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let root = self.root.map(|root| format!("root {root}"));
        let bytes = self.bytes.map(|bytes| super::folding::counted(bytes as usize, "byte"));
        let details: Vec<_> = [root, self.op.clone(), bytes].into_iter().flatten().collect();
        match details.is_empty() {
            true => f.write_str(&self.call),
            false => write!(f, "{} ({})", self.call, details.join(", ")),
        }
    }
}
