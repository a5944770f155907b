//! Why a datatype or a buffer was refused.

/// The MPI error class that a [`DataError`] belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// `MPI_ERR_ARG`
    Arg,
    /// `MPI_ERR_COUNT`
    Count,
    /// `MPI_ERR_TYPE`
    Type,
}

/// A refusal, with a sentence that names the cause and the value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct DataError {
    kind: ErrorKind,
    message: Box<str>,
}

impl DataError {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: std::fmt::Arguments) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    #[cold]
    pub(crate) fn overflow() -> Self {
        Self::new(ErrorKind::Count, format_args!("the datatype's size or bounds do not fit in 63 bits"))
    }

    /// The error's class.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Returns an error of the given kind unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)*) => {
        if !$condition {
            return Err($crate::DataError::new($crate::ErrorKind::$kind, format_args!($($message)*)));
        }
    };
}
pub(crate) use require;
