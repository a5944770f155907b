//! Error handlers.

use super::table::Table;
use crate::args::{Callback, Errhandler};
use crate::fault::Result;

static FUNCTIONS: Table<Errhandler, Callback> = Table::new();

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

    pub fn create(function: Callback) -> Result<Errhandler> {
        FUNCTIONS.insert(function)
    }

    pub fn new(handle: Errhandler) -> Result<Self> {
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
            handle => FUNCTIONS.get(handle).map_or(Action::Abort, |function| Action::Call(*function)),
        }
    }
}

// A program that frees a handler too often takes the reference that is held here. Errors are then fatal.

impl Clone for Handler {
    fn clone(&self) -> Self {
        Self::new(self.0).unwrap_or(Self::FATAL)
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        Self::release(self.0).ok();
    }
}
