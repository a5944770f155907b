//! Error handlers.

use super::comms;
use super::table::{Table, lock};
use crate::abi::Dialect;
use crate::args::{Callback, Comm, Errhandler, File, Handle, Session, Win};
use crate::fault::{Result, fault};
use dunlin_engine::CommId;
use dunlin_job::settings::ERRHANDLERS;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// Each with the noun of the objects that it was made for.
static FUNCTIONS: Table<Errhandler, (Callback, &str)> = Table::new();

/// The handlers of windows, files and sessions. A communicator's is in its own state.
static ATTACHED: Mutex<BTreeMap<Owner, Handler>> = Mutex::new(BTreeMap::new());

/// An object that has an error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Comm(Comm),
    Win(Win),
    File(File),
    Session(Session),
    /// One that is still to be made, and is to have this handler.
    Errhandler(Errhandler),
}

macro_rules! owners {
    ($($handle:ident)*) => {
        $(impl From<$handle> for Owner {
            fn from(handle: $handle) -> Self {
                Self::$handle(handle)
            }
        })*

        impl Owner {
            pub fn export(self, abi: &Dialect) -> u64 {
                match self {
                    $(Self::$handle(handle) => handle.export(abi),)*
                }
            }

            fn invalid(self) -> crate::fault::Fault {
                match self {
                    $(Self::$handle(handle) => handle.invalid(),)*
                }
            }
        }
    };
}
owners!(Comm Win File Session Errhandler);

impl From<CommId> for Owner {
    fn from(id: CommId) -> Self {
        Win::owning(id).map_or(Self::Comm(id.into()), Self::Win)
    }
}

impl Owner {
    /// Gives a new window, file or session its first handler.
    pub fn attach(self, handler: Handler) {
        lock(&ATTACHED).insert(self, handler);
    }

    /// Forgets a window, file or session that has been freed.
    pub fn detach(self) {
        lock(&ATTACHED).remove(&self);
    }

    /// That of `MPI_FILE_NULL` is the one that new files get.
    pub fn handler(self) -> Result<Handler> {
        if let Self::Comm(comm) = self {
            return Ok(comms::state_of(comm)?.handler());
        }
        let default = (self == Self::File(File::NULL)).then_some(Handler(Errhandler::RETURN));
        lock(&ATTACHED).get(&self).cloned().or(default).ok_or_else(|| self.invalid())
    }

    pub fn set_handler(self, handler: Handler) -> Result<()> {
        match self {
            Self::Comm(comm) => comms::state_of(comm)?.set_handler(handler),
            _ => self.handler().map(|_| self.attach(handler))?,
        }
        Ok(())
    }

    /// Who hears of an error in a call on this object, or in an operation that was started on `started_on`.
    pub fn handler_for(self, abi: &Dialect, started_on: Option<Owner>) -> (Owner, Handler) {
        let of_comm = |named, started_on| {
            let (comm, handler) = comms::handler_for(abi, named, started_on);
            (Self::Comm(comm), handler)
        };
        match (self, started_on.unwrap_or(self)) {
            (_, Self::Comm(comm)) if let Some(file) = File::with_comm(comm) => Self::File(file).handler_for(abi, None),
            (Self::Comm(named), Self::Comm(comm)) => of_comm(named, started_on.and(Some(comm))),
            (Self::Errhandler(given), _) if let Ok(handler) = Handler::new::<Comm>(given) => {
                (Comm::NULL.into(), handler)
            }
            (Self::Errhandler(given), _) if let Ok(handler) = Handler::new::<Session>(given) => {
                (Session::NULL.into(), handler)
            }
            (_, Self::Comm(comm)) => of_comm(comm, None),
            (_, owner) => match (owner, owner.handler()) {
                (_, Ok(handler)) => (owner, handler),
                (Self::File(_), _) => Self::File(File::NULL).handler_for(abi, None),
                _ => of_comm(Comm::NULL, None),
            },
        }
    }
}

/// A reference to an error handler, which keeps its handle valid after the program frees it.
#[derive(Debug)]
pub struct Handler(Errhandler);

/// What a handler does.
pub enum Action {
    Abort,
    Return,
    Call(Callback),
}

fn is_predefined(handle: Errhandler) -> bool {
    [Errhandler::FATAL, Errhandler::ABORT, Errhandler::RETURN].contains(&handle)
}

impl Handler {
    pub const FATAL: Self = Self(Errhandler::FATAL);

    /// The one that the process was started with, and its name.
    pub fn initial() -> (Self, &'static str) {
        let index = dunlin_engine::tools::settings().map_or(0, |settings| settings.initial_errhandler);
        (Self([Errhandler::FATAL, Errhandler::ABORT, Errhandler::RETURN][index]), ERRHANDLERS[index])
    }

    /// A handler for the objects that `H` names.
    pub fn create<H: Handle>(function: Callback) -> Result<Errhandler> {
        FUNCTIONS.insert((function.required()?, H::NOUN))
    }

    /// A reference for an object that `H` names.
    pub fn new<H: Handle>(handle: Errhandler) -> Result<Self> {
        match FUNCTIONS.get(handle).map(|function| function.1) {
            Ok(noun) if noun != H::NOUN => Err(fault!(Arg, "the error handler is for {noun}, not {}", H::NOUN)),
            _ => Self::retain(handle),
        }
    }

    fn retain(handle: Errhandler) -> Result<Self> {
        if !is_predefined(handle) {
            FUNCTIONS.retain(handle)?;
        }
        Ok(Self(handle))
    }

    /// Passes the reference to the program.
    pub fn into_handle(self) -> Errhandler {
        std::mem::ManuallyDrop::new(self).0
    }

    pub fn release(handle: Errhandler) -> Result<()> {
        if is_predefined(handle) { Ok(()) } else { FUNCTIONS.release(handle) }
    }

    pub fn action(&self) -> Action {
        match self.0 {
            Errhandler::RETURN => Action::Return,
            handle => FUNCTIONS.get(handle).map_or(Action::Abort, |function| Action::Call(function.0)),
        }
    }
}

// A program that frees a handler too often takes the reference that is held here. Errors are then fatal.

impl Clone for Handler {
    fn clone(&self) -> Self {
        Self::retain(self.0).unwrap_or(Self::FATAL)
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        Self::release(self.0).ok();
    }
}
