//! What the C interface keeps for each communicator, beside the engine's part.

use super::attributes::Attributes;
use super::handlers::Handler;
use super::table::lock;
use crate::abi::Dialect;
use crate::api::enter;
use crate::args::{Comm, FromC, Handle, RawHandle};
use crate::fault::Result;
use dunlin_engine::{CommId, Stage};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// By the index of the engine's id. A freed communicator stays until its place is taken, since its requests may fail.
static STATES: Mutex<Vec<Option<Arc<CommState>>>> = Mutex::new(Vec::new());

pub struct CommState {
    comm: Comm,
    pub freed: AtomicBool,
    /// A bit for each assertion that the program has made through info hints.
    pub assertions: AtomicU8,
    handler: Mutex<Handler>,
    handler_was_set: AtomicBool,
    pub attributes: Attributes,
}

impl CommState {
    pub fn handler(&self) -> Handler {
        lock(&self.handler).clone()
    }

    pub fn set_handler(&self, handler: Handler) {
        *lock(&self.handler) = handler;
        self.handler_was_set.store(true, Relaxed);
    }
}

impl From<CommId> for Comm {
    fn from(id: CommId) -> Self {
        match id {
            CommId::WORLD => Self::WORLD,
            CommId::SELF => Self::SELF,
            id => Self::from_bits(id.bits()),
        }
    }
}

/// For the short ways, in few instructions. Whatever is no communicator's handle gives an id that the engine refuses.
impl<R: RawHandle> FromC<R> for CommId {
    #[inline(always)]
    unsafe fn from_c(raw: R, abi: &'static Dialect, _: &'static str) -> Self {
        let raw = u32::try_from(raw.to_wide()).unwrap_or(0);
        Self::from_bits(match raw.wrapping_sub(abi.comm_world.cast_unsigned()) {
            predefined @ 0..2 => predefined,
            _ => raw.wrapping_sub(Comm::from_bits(0).export(abi) as u32),
        })
    }
}

impl Comm {
    /// The engine checks the id when it is used.
    #[inline(always)]
    pub fn id(self) -> Result<CommId> {
        match self {
            Self::WORLD => Ok(CommId::WORLD),
            Self::SELF => Ok(CommId::SELF),
            _ => self.bits().map(CommId::from_bits).ok_or_else(|| self.invalid()),
        }
    }

    #[inline(always)]
    pub fn check(self) -> Result<()> {
        enter()?.comm_rank(self.id()?)?;
        Ok(())
    }
}

/// Records a communicator that the engine has made.
pub fn register(id: CommId, handler: Handler) -> Arc<CommState> {
    let (handler, attributes) = (Mutex::new(handler), Attributes::default());
    let state = Arc::new(CommState {
        comm: id.into(),
        freed: false.into(),
        assertions: 0.into(),
        handler,
        handler_was_set: false.into(),
        attributes,
    });
    let mut states = lock(&STATES);
    if states.len() <= id.index() {
        states.resize(id.index() + 1, None);
    }
    states[id.index()] = Some(state.clone());
    state
}

fn find(comm: Comm) -> Option<Arc<CommState>> {
    lock(&STATES).get(comm.id().ok()?.index())?.clone().filter(|state| state.comm == comm)
}

pub fn state_of(comm: Comm) -> Result<Arc<CommState>> {
    comm.check()?;
    find(comm).ok_or_else(|| comm.invalid())
}

/// Who hears of an error in a call on `named`, or in an operation that was started on `started_on`.
pub fn handler_for(abi: &Dialect, named: Comm, started_on: Option<Comm>) -> (Comm, Handler) {
    let named = || find(named).filter(|state| !state.freed.load(Relaxed));
    // Before MPI 4.0 such errors went to MPI_COMM_WORLD, and programs for MPICH's ABI still count on that.
    let own = || find(Comm::SELF).filter(|state| abi.is_standard() || state.handler_was_set.load(Relaxed));
    match started_on.and_then(find).or_else(named).or_else(own).or_else(|| find(Comm::WORLD)) {
        Some(state) if dunlin_engine::stage() == Stage::Running => (state.comm, state.handler()),
        _ => (Comm::SELF, Handler::initial().0),
    }
}
