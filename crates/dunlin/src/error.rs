//! Failed calls.

use dunlin_data::DataError;
use std::fmt;

/// The error classes of the MPI standard.
#[doc(inline)]
pub use dunlin_engine::ErrorClass as ErrorKind;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed: a kind, and a sentence that names the call, the cause and the value.
///
/// A collective that fails on some ranks may leave the others waiting. Returning the error from [`run`](crate::run)
/// ends them all.
///
/// ```
/// # dunlin::launch(2); dunlin::run(|world| {
/// let error = world.send(&1.5, 8).unwrap_err();
/// assert_eq!(error.kind(), dunlin::ErrorKind::Rank);
/// assert_eq!(error.to_string(), "send: destination 8 is not in MPI_COMM_WORLD, which has ranks 0 to 1");
/// # Ok(()) });
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error(dunlin_engine::Error);

impl Error {
    /// What kind of fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.class()
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn new(call: &str, cause: dunlin_engine::Error) -> Self {
        Self(dunlin_engine::Error::new(cause.class(), format_args!("{call}: {cause}")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("kind", &self.kind()).field("message", &self.to_string()).finish()
    }
}

impl std::error::Error for Error {}

/// For a call that is made of other calls, and gives its own name to their errors.
#[doc(hidden)]
impl From<Error> for dunlin_engine::Error {
    #[cold]
    fn from(error: Error) -> Self {
        let text = error.to_string();
        Self::new(error.kind(), text.split_once(": ").map_or(&*text, |(_call, cause)| cause))
    }
}

/// A result whose error does not yet name the call.
pub type Inner<T> = dunlin_engine::Result<T>;

pub trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T> During<T> for Inner<T> {
    #[inline(always)]
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|cause| Error::new(call, cause))
    }
}

#[cold]
pub fn bad_shape(error: DataError) -> dunlin_engine::Error {
    dunlin_engine::Error::new(ErrorKind::Count, error)
}
