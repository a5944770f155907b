//! How a file is opened.

use dunlin_engine::{Result, error};

/// A set of `MPI_MODE_` flags. The bits are the standard ABI's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(pub i32);

impl Mode {
    pub const APPEND: Self = Self(1);
    pub const CREATE: Self = Self(2);
    pub const DELETE_ON_CLOSE: Self = Self(4);
    pub const EXCL: Self = Self(8);
    pub const RDONLY: Self = Self(16);
    pub const RDWR: Self = Self(32);
    pub const SEQUENTIAL: Self = Self(64);
    pub const UNIQUE_OPEN: Self = Self(128);
    pub const WRONLY: Self = Self(256);
    pub const ALL: Self = Self(511);

    /// Whether it has any of these flags.
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    pub(crate) fn check(self) -> Result<()> {
        let cause = if self.0 & !Self::ALL.0 != 0 {
            "has a bit that is no file's MPI_MODE_ flag"
        } else if (self.0 & (Self::RDONLY | Self::RDWR | Self::WRONLY).0).count_ones() != 1 {
            "needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY"
        } else if self.has(Self::RDONLY) && self.has(Self::CREATE | Self::EXCL) {
            "has MPI_MODE_RDONLY together with MPI_MODE_CREATE or MPI_MODE_EXCL"
        } else if self.has(Self::RDWR) && self.has(Self::SEQUENTIAL) {
            "has MPI_MODE_RDWR together with MPI_MODE_SEQUENTIAL"
        } else {
            return Ok(());
        };
        Err(error!(Amode, "amode {cause}"))
    }
}

impl std::ops::BitOr for Mode {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
