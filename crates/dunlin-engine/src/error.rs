//! Errors: an MPI error class, and a sentence that names the cause.

use std::fmt;

macro_rules! classes {
    ($($class:ident $name:literal $meaning:literal,)*) => {
        /// The error classes of the standard.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ErrorClass {
            $(#[doc = $meaning] $class,)*
        }

        impl ErrorClass {
            /// Every class, in the order of its discriminant.
            pub const ALL: &[ErrorClass] = &[$(Self::$class),*];

            /// The C name, such as `MPI_ERR_RANK`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$class => concat!("MPI_ERR_", $name),)*
                }
            }

            /// What the class means, in a few words.
            pub const fn meaning(self) -> &'static str {
                match self {
                    $(Self::$class => $meaning,)*
                }
            }
        }
    };
}

classes! {
    Buffer "BUFFER" "bad buffer",
    Count "COUNT" "bad count",
    Type "TYPE" "bad datatype",
    Tag "TAG" "bad tag",
    Comm "COMM" "bad communicator",
    Rank "RANK" "bad rank",
    Request "REQUEST" "bad request",
    Root "ROOT" "bad root",
    Group "GROUP" "bad group",
    Op "OP" "bad reduction operation",
    Topology "TOPOLOGY" "bad or missing topology",
    Dims "DIMS" "bad dimensions",
    Arg "ARG" "bad argument",
    Unknown "UNKNOWN" "an error of unknown cause",
    Truncate "TRUNCATE" "the message is longer than the receive buffer",
    Other "OTHER" "an error that fits no other class",
    Intern "INTERN" "a fault in the MPI library",
    Pending "PENDING" "the request has not finished",
    InStatus "IN_STATUS" "the statuses hold the errors",
    Access "ACCESS" "access to the file is denied",
    Amode "AMODE" "bad file access mode",
    Assert "ASSERT" "bad assertion",
    BadFile "BAD_FILE" "bad file name",
    Base "BASE" "bad base address",
    Conversion "CONVERSION" "a data conversion function failed",
    Disp "DISP" "bad displacement",
    DupDatarep "DUP_DATAREP" "the data representation is already registered",
    FileExists "FILE_EXISTS" "the file already exists",
    FileInUse "FILE_IN_USE" "the file is open elsewhere",
    File "FILE" "bad file handle",
    InfoKey "INFO_KEY" "bad info key",
    InfoNokey "INFO_NOKEY" "the info object has no such key",
    InfoValue "INFO_VALUE" "bad info value",
    Info "INFO" "bad info object",
    Io "IO" "input or output failed",
    Keyval "KEYVAL" "bad attribute key",
    Locktype "LOCKTYPE" "bad lock type",
    Name "NAME" "no service has that name",
    NoMem "NO_MEM" "out of memory",
    NotSame "NOT_SAME" "the ranks disagree on a collective call",
    NoSpace "NO_SPACE" "no space is left",
    NoSuchFile "NO_SUCH_FILE" "the file does not exist",
    Port "PORT" "bad port name",
    Quota "QUOTA" "the quota is used up",
    ReadOnly "READ_ONLY" "the file or file system is read-only",
    RmaAttach "RMA_ATTACH" "the memory cannot be attached",
    RmaConflict "RMA_CONFLICT" "accesses to a window conflict",
    RmaRange "RMA_RANGE" "the access lies outside the window",
    RmaShared "RMA_SHARED" "the memory cannot be shared",
    RmaSync "RMA_SYNC" "one-sided calls are wrongly synchronised",
    Service "SERVICE" "bad service name",
    Size "SIZE" "bad size",
    Spawn "SPAWN" "the processes could not be started",
    UnsupportedDatarep "UNSUPPORTED_DATAREP" "the data representation is not supported",
    UnsupportedOperation "UNSUPPORTED_OPERATION" "the operation is not supported",
    Win "WIN" "bad window",
    RmaFlavor "RMA_FLAVOR" "the window is of the wrong kind",
    ProcAborted "PROC_ABORTED" "another process has aborted",
    ValueTooLarge "VALUE_TOO_LARGE" "the value does not fit its argument",
    Session "SESSION" "bad session",
    Errhandler "ERRHANDLER" "bad error handler",
    Abi "ABI" "bad ABI setting",
}

/// A failed call. It is one pointer wide, so that a `Result` stays in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorClass, String)>);

/// The result of a call into the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// `cause` names the argument and its value. The interface in use adds the rank and the call.
    #[cold]
    #[inline(never)]
    pub fn new(class: ErrorClass, cause: impl fmt::Display) -> Self {
        Self(Box::new((class, cause.to_string())))
    }

    pub fn class(&self) -> ErrorClass {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`]: `error!(Tag, "tag {tag} is negative")`. Values are moved into a cold closure, so that a hot
/// caller can keep them in registers.
#[macro_export]
macro_rules! error {
    ($class:ident, $($cause:tt)*) => {
        $crate::Error::new($crate::ErrorClass::$class, ::std::fmt::from_fn(move |f| write!(f, $($cause)*)))
    };
}
