//! Performance variables. The engine always counts; a handle keeps the difference since it was started.

use super::categories::Subject::{self, Collectives, Messages, Network, Waiting};
use super::{Enumeration, Result, ToolError, ToolHandle, at, binding, count, give_text, index_of, tools, verbosity};
use crate::abi::Family;
use crate::args::{Address, Array, Choice, Comm, Constant, Text, TypeHandle};
use crate::constants::standard;
use dunlin_data::Named;
use dunlin_engine::tools::Gauge;
use dunlin_engine::{CommId, inspect};
use std::collections::BTreeMap;

const ALL_HANDLES: ToolHandle = ToolHandle(standard::T_PVAR_ALL_HANDLES as usize);

const STATE: i32 = standard::T_PVAR_CLASS_STATE;
const LEVEL: i32 = standard::T_PVAR_CLASS_LEVEL;
const PEAK: i32 = standard::T_PVAR_CLASS_HIGHWATERMARK;
const COUNTER: i32 = standard::T_PVAR_CLASS_COUNTER;
const SUM: i32 = standard::T_PVAR_CLASS_AGGREGATE;
const TIMER: i32 = standard::T_PVAR_CLASS_TIMER;

struct Variable {
    name: &'static str,
    class: i32,
    subject: Subject,
    gauge: Gauge,
    description: &'static str,
}

const fn variable(
    name: &'static str,
    class: i32,
    subject: Subject,
    gauge: Gauge,
    description: &'static str,
) -> Variable {
    Variable { name, class, subject, gauge, description }
}

static VARIABLES: [Variable; 15] = [
    variable("unexpected_messages", LEVEL, Messages, Gauge::UnexpectedMessages, "Messages that wait for a receive."),
    variable("unexpected_peak", PEAK, Messages, Gauge::UnexpectedMessages, "The most messages that waited at once."),
    variable("unexpected_bytes", LEVEL, Messages, Gauge::UnexpectedBytes, "Bytes held for those messages."),
    variable("unexpected_arrivals", COUNTER, Messages, Gauge::UnexpectedArrivals, "Messages that had to be held."),
    variable("posted_receives", LEVEL, Messages, Gauge::PostedReceives, "Receives that wait for a message."),
    variable("receives_posted", COUNTER, Messages, Gauge::ReceivesEverPosted, "Receives that had to be queued."),
    variable("offered_messages", COUNTER, Messages, Gauge::Offers, "Sends whose bytes had to wait for a match."),
    variable("offered_bytes", SUM, Messages, Gauge::OfferedBytes, "The bytes of those sends."),
    variable("backlogged_peers", LEVEL, Messages, Gauge::BackloggedPeers, "Processes for which sends are queued."),
    variable("requests", LEVEL, Messages, Gauge::Requests, "Requests in use, with the library's own."),
    variable("communicators", LEVEL, Collectives, Gauge::Communicators, "Communicators, with the library's own."),
    variable("collectives", COUNTER, Collectives, Gauge::Collectives(CommId::WORLD), "Collectives on a communicator."),
    variable("sleeps", COUNTER, Waiting, Gauge::Sleeps, "Times that a wait went to sleep."),
    variable("time_asleep", TIMER, Waiting, Gauge::NanosecondsAsleep, "Seconds that waits slept."),
    variable("network", STATE, Network, Gauge::Network, "What carries messages to other nodes."),
];

impl Variable {
    /// It shows the present, so it cannot be stopped or set.
    fn is_continuous(&self) -> bool {
        matches!(self.class, STATE | LEVEL)
    }

    fn is_of_comm(&self) -> bool {
        matches!(self.gauge, Gauge::Collectives(_))
    }
}

pub(super) fn subjects() -> impl Iterator<Item = Subject> {
    VARIABLES.iter().map(|variable| variable.subject)
}

/// What a handle stands for.
pub(super) struct Meter {
    variable: &'static Variable,
    gauge: Gauge,
    value: u64,
    /// While it runs, the gauge's reading when `value` was last brought up to date.
    seen: Option<u64>,
}

pub(super) type Sessions = BTreeMap<ToolHandle, BTreeMap<ToolHandle, Meter>>;

impl Meter {
    /// `None` before MPI has started, and once the gauge's communicator is gone.
    fn reading(&self) -> Option<u64> {
        inspect(|engine| engine.read(self.gauge).ok()).flatten()
    }

    fn catch_up(&mut self) {
        match (self.variable.class, self.seen, self.reading()) {
            (STATE | LEVEL, _, Some(now)) => self.value = now,
            (COUNTER | SUM | TIMER, Some(seen), Some(now)) => {
                (self.value, self.seen) = (self.value.wrapping_add(now.saturating_sub(seen)), Some(now));
            }
            _ => {}
        }
    }

    fn reset(&mut self) {
        self.value = if self.variable.class == PEAK { self.reading().unwrap_or(0) } else { 0 };
    }

    fn report(&self, place: Address) -> Result<()> {
        Ok(match self.variable.class {
            STATE => place.array().write([self.value as i32]),
            TIMER => place.array().write([self.value as f64 * 1e-9]),
            _ => place.array().write([self.value]),
        }?)
    }
}

/// Brings a handle up to date and runs `act` on it. `refusal` is the error if it is continuous. With `MPI_T_PVAR_ALL_HANDLES`,
/// if that `may_be_all`, it does so for each of the session's that is not.
fn with_meters(
    (session, handle): (ToolHandle, ToolHandle),
    (refusal, may_be_all): (Option<i32>, bool),
    mut act: impl FnMut(&mut Meter) -> Result<()>,
) -> Result<()> {
    let mut tools = tools()?;
    // The engine keeps one peak, which all running handles share.
    let peak = inspect(|engine| engine.take_unexpected_peak()).unwrap_or(0);
    for meter in tools.counters.values_mut().flat_map(BTreeMap::values_mut) {
        if meter.variable.class == PEAK && meter.seen.is_some() {
            meter.value = meter.value.max(peak);
        }
    }
    let meters = tools.counters.get_mut(&session).ok_or(ToolError(standard::T_ERR_INVALID_SESSION))?;
    let mut act = |meter: &mut Meter| {
        meter.catch_up();
        act(meter)
    };
    if may_be_all && handle == ALL_HANDLES {
        return meters.values_mut().filter(|meter| !meter.variable.is_continuous()).try_for_each(act);
    }
    let meter = meters.get_mut(&handle).ok_or(ToolError::HANDLE)?;
    refusal.filter(|_| meter.variable.is_continuous()).map_or_else(|| act(meter), |code| Err(ToolError(code)))
}

pub fn t_pvar_get_num() -> Result<usize> {
    count(&VARIABLES)
}

pub fn t_pvar_get_index(name: Text, class: Choice) -> Result<usize> {
    let index = index_of(name, VARIABLES.iter().map(|variable| variable.name))?;
    let fits = class.among(Family::PvarClass, "a class").is_ok_and(|class| class == VARIABLES[index].class);
    fits.then_some(index).ok_or(ToolError(standard::T_ERR_INVALID_NAME))
}

/// Verbosity, class, datatype, enumeration and binding; then whether it is read-only, continuous and atomic.
type Description = (Constant, Constant, TypeHandle, ToolHandle, Constant, bool, bool, bool);

pub fn t_pvar_get_info(
    index: i32,
    name: Text,
    name_room: Array<i32>,
    description: Text,
    description_room: Array<i32>,
) -> Result<Description> {
    let variable = at(&VARIABLES, index)?;
    give_text(variable.name, name, name_room)?;
    give_text(variable.description, description, description_room)?;
    let (datatype, names) = match variable.class {
        STATE => (Named::Int, Enumeration::Networks.handle()),
        TIMER => (Named::Double, ToolHandle::NULL),
        _ => (Named::UnsignedLongLong, ToolHandle::NULL),
    };
    let (class, fixed) = (Constant(Family::PvarClass, variable.class), variable.is_continuous());
    Ok((verbosity(), class, TypeHandle::of(datatype), names, binding(variable.is_of_comm()), fixed, fixed, !fixed))
}

pub fn t_pvar_session_create() -> Result<ToolHandle> {
    let mut tools = tools()?;
    let session = tools.new_handle();
    tools.counters.insert(session, BTreeMap::new());
    Ok(session)
}

pub fn t_pvar_session_free(session: &mut ToolHandle) -> Result<()> {
    tools()?.counters.remove(session).ok_or(ToolError(standard::T_ERR_INVALID_SESSION))?;
    *session = ToolHandle::NULL;
    Ok(())
}

pub fn t_pvar_handle_alloc(session: ToolHandle, index: i32, object: Address) -> Result<(ToolHandle, i32)> {
    let variable = at(&VARIABLES, index)?;
    let mut meter = Meter { variable, gauge: variable.gauge, value: 0, seen: None };
    if variable.is_of_comm() {
        meter.gauge = Gauge::Collectives(object.handles::<Comm>().first(1)?.get(0).id()?);
        meter.reading().ok_or(ToolError::INVALID)?;
    }
    meter.reset();
    let mut tools = tools()?;
    let handle = tools.new_handle();
    tools.counters.get_mut(&session).ok_or(ToolError(standard::T_ERR_INVALID_SESSION))?.insert(handle, meter);
    Ok((handle, 1))
}

pub fn t_pvar_handle_free(session: ToolHandle, handle: &mut ToolHandle) -> Result<()> {
    let mut tools = tools()?;
    let meters = tools.counters.get_mut(&session).ok_or(ToolError(standard::T_ERR_INVALID_SESSION))?;
    meters.remove(handle).ok_or(ToolError::HANDLE)?;
    *handle = ToolHandle::NULL;
    Ok(())
}

const NO_STARTSTOP: Option<i32> = Some(standard::T_ERR_PVAR_NO_STARTSTOP);
const NO_WRITE: Option<i32> = Some(standard::T_ERR_PVAR_NO_WRITE);

pub fn t_pvar_start(session: ToolHandle, handle: ToolHandle) -> Result<()> {
    with_meters((session, handle), (NO_STARTSTOP, true), |meter| {
        meter.seen = meter.seen.or(meter.reading()).or(Some(0));
        Ok(())
    })
}

pub fn t_pvar_stop(session: ToolHandle, handle: ToolHandle) -> Result<()> {
    with_meters((session, handle), (NO_STARTSTOP, true), |meter| {
        meter.seen = None;
        Ok(())
    })
}

pub fn t_pvar_reset(session: ToolHandle, handle: ToolHandle) -> Result<()> {
    with_meters((session, handle), (NO_WRITE, true), |meter| {
        meter.reset();
        Ok(())
    })
}

pub fn t_pvar_read(session: ToolHandle, handle: ToolHandle, place: Address) -> Result<()> {
    with_meters((session, handle), (None, false), |meter| meter.report(place))
}

pub fn t_pvar_readreset(session: ToolHandle, handle: ToolHandle, place: Address) -> Result<()> {
    with_meters((session, handle), (NO_WRITE, false), |meter| meter.report(place).map(|()| meter.reset()))
}

pub fn t_pvar_write(session: ToolHandle, handle: ToolHandle, place: Address) -> Result<()> {
    with_meters((session, handle), (NO_WRITE, false), |meter| {
        meter.value = match meter.variable.class {
            TIMER => (place.array::<f64>().read(1)?[0] * 1e9) as u64,
            _ => place.array().read(1)?[0],
        };
        Ok(())
    })
}
