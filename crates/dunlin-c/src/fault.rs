//! Failed calls, and how they reach an error handler.

use crate::abi::Dialect;
use crate::args::{Comm, Handle};
use crate::objects::codes;
use crate::objects::handlers::{Action, Handler, Owner};
use dunlin_data::{DataError, ErrorKind};
use dunlin_engine::{Error, ErrorClass};
use std::io::Write;

/// Why a call failed. It is one pointer wide, so that a `Result` stays in registers.
#[derive(Debug)]
pub struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    error: Error,
    /// Whose handler hears of it, if not that of the object that the call names.
    owner: Option<Owner>,
    /// The handler that the call was given, which comes before any communicator's.
    handler: Option<Handler>,
    /// Its code, if it has one already.
    code: Option<i32>,
    /// The call returns `MPI_ERR_IN_STATUS`.
    in_status: bool,
}

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Makes a [`Fault`]: `fault!(Count, "count {count} is negative")`.
macro_rules! fault {
    ($($error:tt)*) => {
        $crate::fault::Fault::from(dunlin_engine::error!($($error)*))
    };
}
pub(crate) use fault;

impl From<Error> for Fault {
    #[cold]
    #[inline(never)]
    fn from(error: Error) -> Self {
        Self(Box::new(Details { error, owner: None, handler: None, code: None, in_status: false }))
    }
}

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        fault.0.error
    }
}

impl From<DataError> for Fault {
    #[cold]
    #[inline(never)]
    fn from(error: DataError) -> Self {
        let class = match error.kind() {
            ErrorKind::Arg => ErrorClass::Arg,
            ErrorKind::Count => ErrorClass::Count,
            ErrorKind::Type => ErrorClass::Type,
        };
        Error::new(class, error).into()
    }
}

impl Fault {
    /// Passes on the code that one of the program's callbacks returned.
    pub fn from_callback(callback: &'static str, code: i32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut fault = fault!(Other, "{callback} returned error code {code}");
        fault.0.code = Some(code);
        Err(fault)
    }

    #[cold]
    pub fn on(mut self, owner: Option<impl Into<Owner>>) -> Self {
        self.0.owner = owner.map(Into::into);
        self
    }

    pub fn handled_by(mut self, handler: Handler) -> Self {
        self.0.handler = Some(handler);
        self
    }

    #[cold]
    pub fn in_status(mut self) -> Self {
        self.0.in_status = true;
        self
    }

    pub fn into_error(self) -> Error {
        self.0.error
    }

    /// Whether a request's handle was bad, rather than its operation.
    pub fn is_about_handle(&self) -> bool {
        self.0.error.class() == ErrorClass::Request
    }

    /// A code whose string names the rank, `call` and the cause.
    #[cold]
    pub fn code(&mut self, abi: &Dialect, call: &str) -> i32 {
        let Details { error, code, .. } = &mut *self.0;
        let rank = dunlin_engine::job().map(|job| format!("rank {}: ", job.rank())).unwrap_or_default();
        *code.get_or_insert_with(|| codes::record(abi, error.class(), &format!("{rank}{call}: {error}")))
    }
}

#[cold]
#[inline(never)]
pub fn null_pointer(name: &'static str) -> Fault {
    fault!(Arg, "{name} is a null pointer")
}

/// Ends the job, with `rank N: {message}` on standard error.
pub fn abort(code: i32, message: &str) -> ! {
    match dunlin_engine::job() {
        Some(job) => job.abort(code, message),
        None => {
            // One write, so that the lines of several ranks do not run together.
            std::io::stderr().write_all(format!("{message}\n").as_bytes()).ok();
            std::process::exit(dunlin_job::protocol::failure_code(code).into())
        }
    }
}

/// Does what `handler` says about `code`, and gives the code to return, which the program's handler may change.
pub fn invoke(abi: &Dialect, handler: &Handler, owner: Owner, mut code: i32, message: &str) -> i32 {
    match handler.action() {
        Action::Return => {}
        Action::Abort => abort(codes::describe(abi, code).map_or(code, |(class, _)| class), message),
        // SAFETY: the program registered this function as an error handler for this kind of object.
        Action::Call(callback) => unsafe {
            type Function = extern "C-unwind" fn(*mut u64, *mut i32, ...);
            // The processor is little-endian, so a pointer to a wide handle serves for a narrow one.
            callback.cast::<Function>()(&mut owner.export(abi), &mut code);
        },
    }
    code
}

/// Tells the right handler of a failed call on `named`, and gives the code for the call to return.
#[cold]
#[inline(never)]
pub fn raise(abi: &Dialect, call: &str, named: Owner, mut fault: Fault) -> i32 {
    let code = fault.code(abi, call);
    let (owner, handler) = match fault.0.handler.take() {
        Some(handler) => (fault.0.owner.unwrap_or(Owner::Comm(Comm::NULL)), handler),
        None => named.handler_for(abi, fault.0.owner),
    };
    let code = invoke(abi, &handler, owner, code, &format!("{call}: {}", fault.0.error));
    if fault.0.in_status { codes::class_number(abi, ErrorClass::InStatus) } else { code }
}

#[cold]
#[inline(never)]
pub fn null_argument(abi: &Dialect, call: &str, named: Owner, name: &'static str) -> i32 {
    raise(abi, call, named, null_pointer(name))
}
