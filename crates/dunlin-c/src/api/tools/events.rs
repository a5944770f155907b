//! Events. The engine records them, and they reach the tool's callbacks as the call that saw them ends.

use super::categories::Subject;
use super::{ENUMERATIONS, Enumeration, Result, TOOLS, ToolError, ToolHandle, at, binding, count, give_text};
use super::{index_of, tools, verbosity};
use crate::abi::Family;
use crate::api::info::{check_hints, new_info};
use crate::args::{Address, Array, Callback, Choice, Constant, Handles, Info, Text, TypeHandle, length};
use crate::constants::standard::{self, T_CB_REQUIRE_NONE, T_CB_REQUIRE_THREAD_SAFE};
use crate::objects::table::lock;
use dunlin_data::Named;
use dunlin_engine::tools::{Event, EventKind, Events, watch};
use dunlin_engine::{ThreadLevel, inspect};
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Instant;

/// In the order of [`EventKind::ALL`]. Every element is an `MPI_COUNT`.
const KINDS: [(&str, Subject, Enumeration, &str); 3] = [
    ("unexpected_message", Subject::Messages, Enumeration::Arrival, "A message has come before its receive."),
    ("offered_message", Subject::Messages, Enumeration::Offer, "A send's bytes have to wait for a match."),
    ("woken", Subject::Waiting, Enumeration::Sleep, "A wait has woken from sleep."),
];

const SOURCES: [(&str, &str); 1] = [("engine", "The monotonic clock of this process's machine.")];
/// Timestamps are nanoseconds from here.
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A function of the tool's, with its `user_data`.
type Hook = (Callback, usize);

struct Registration {
    kind: EventKind,
    /// By canonical safety level, which rises with safety.
    callbacks: BTreeMap<i32, Hook>,
    on_drop: Option<Callback>,
    /// Events that it has missed, and has not been told of.
    dropped: u64,
}

pub(super) struct Registry {
    registrations: BTreeMap<ToolHandle, Registration>,
    /// One thread at a time runs callbacks, and also those that others leave meanwhile.
    is_delivering: bool,
    /// The event whose callbacks are running.
    current: Option<(ToolHandle, Event)>,
    /// Freed registrations whose tool has yet to hear of that.
    freed: Vec<(ToolHandle, Hook)>,
}

impl Registry {
    pub const fn new() -> Self {
        Self { registrations: BTreeMap::new(), is_delivering: false, current: None, freed: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.registrations.clear();
        self.rewatch();
    }

    fn rewatch(&self) {
        watch(self.registrations.values().filter(|it| !it.callbacks.is_empty()).map(|it| it.kind), deliver);
    }

    fn find(&mut self, handle: ToolHandle) -> Result<&mut Registration> {
        self.registrations.get_mut(&handle).ok_or(ToolError::HANDLE)
    }
}

pub(super) fn subjects() -> impl Iterator<Item = Subject> {
    KINDS.iter().map(|kind| kind.1)
}

fn elements(kind: EventKind) -> usize {
    ENUMERATIONS[KINDS[kind as usize].2 as usize].1.len()
}

fn timestamp(time: Instant) -> i64 {
    time.saturating_duration_since(*ORIGIN).as_nanos() as i64
}

/// Runs the callbacks that are due. If it is already doing so, further up this thread or on another, it returns.
fn deliver() {
    if std::mem::replace(&mut lock(&TOOLS).events.is_delivering, true) {
        return;
    }
    loop {
        let mut tools = lock(&TOOLS);
        let taken = inspect(|engine| (engine.take_events(), engine.thread_level() == ThreadLevel::Multiple));
        let (Events { recorded, dropped }, is_threaded) = taken.unwrap_or_default();
        let safety = if is_threaded { T_CB_REQUIRE_THREAD_SAFE } else { T_CB_REQUIRE_NONE };
        let freed = std::mem::take(&mut tools.events.freed);
        tools.events.registrations.values_mut().for_each(|it| it.dropped += dropped[it.kind as usize]);
        if recorded.is_empty() && freed.is_empty() {
            tools.events.is_delivering = false;
            return;
        }
        drop(tools);
        recorded.into_iter().for_each(|event| announce(event, safety));
        for (handle, (function, data)) in freed {
            let safety = function.abi.export(Family::Safety, safety);
            // SAFETY: the tool gave this as an `MPI_T_event_free_cb_function`.
            unsafe { function.cast::<extern "C" fn(usize, i32, usize)>()(handle.0, safety, data) };
        }
    }
}

fn announce(event: Event, safety: i32) {
    let mut tools = lock(&TOOLS);
    let instance = tools.new_handle();
    tools.events.current = Some((instance, event));
    let listeners = tools.events.registrations.iter().filter(|(_, it)| it.kind == event.kind);
    for handle in listeners.map(|(&handle, _)| handle).collect::<Vec<_>>() {
        let Ok(registration) = tools.events.find(handle) else { continue };
        let Some((_, &(function, data))) = registration.callbacks.range(safety..).next() else {
            registration.dropped += u64::from(!registration.callbacks.is_empty());
            continue;
        };
        let (on_drop, dropped) = (registration.on_drop, std::mem::take(&mut registration.dropped));
        let safety = function.abi.export(Family::Safety, safety);
        drop(tools);
        // SAFETY: the tool gave these as an `MPI_T_event_dropped_cb_function` and an `MPI_T_event_cb_function`.
        unsafe {
            if let Some(on_drop) = on_drop.filter(|_| dropped > 0) {
                on_drop.cast::<extern "C" fn(i64, usize, i32, i32, usize)>()(dropped as i64, handle.0, 0, safety, data);
            }
            function.cast::<extern "C" fn(usize, usize, i32, usize)>()(instance.0, handle.0, safety, data);
        }
        tools = lock(&TOOLS);
    }
    tools.events.current = None;
}

pub fn t_source_get_num() -> Result<usize> {
    count(&SOURCES)
}

pub fn t_source_get_info(
    index: i32,
    name: Text,
    name_room: Array<i32>,
    description: Text,
    description_room: Array<i32>,
    info: Handles<Info>,
) -> Result<(Constant, i64, i64)> {
    let source = at(&SOURCES, index)?;
    give_text(source.0, name, name_room)?;
    give_text(source.1, description, description_room)?;
    give_no_hints(info)?;
    Ok((Constant(Family::Ordering, standard::T_SOURCE_ORDERED), 1_000_000_000, i64::MAX))
}

/// Makes an empty info object, unless there is no place for it.
fn give_no_hints(place: Handles<Info>) -> Result<()> {
    if let Ok(place) = place.first(1) {
        place.set(0, new_info([])?);
    }
    Ok(())
}

pub fn t_source_get_timestamp(index: i32) -> Result<i64> {
    at(&SOURCES, index).map(|_| timestamp(Instant::now()))
}

pub fn t_event_get_num() -> Result<usize> {
    count(&KINDS)
}

pub fn t_event_get_index(name: Text) -> Result<usize> {
    index_of(name, KINDS.iter().map(|kind| kind.0))
}

pub fn t_event_get_info(
    index: i32,
    name: Text,
    name_room: Array<i32>,
    datatypes: Handles<TypeHandle>,
    displacements: Array<i64>,
    room: Array<i32>,
    info: Handles<Info>,
    description: Text,
    description_room: Array<i32>,
) -> Result<(Constant, ToolHandle, Constant)> {
    let (&(title, _, names, meaning), elements) = (at(&KINDS, index)?, elements(*at(&EventKind::ALL, index)?));
    give_text(title, name, name_room)?;
    give_text(meaning, description, description_room)?;
    if let Ok(&[available]) = room.read(1) {
        let given = elements.min(length("num_elements", available)?);
        if let Ok(datatypes) = datatypes.first(given) {
            (0..given).for_each(|index| datatypes.set(index, TypeHandle::of(Named::Count)));
        }
        displacements.write((0..given).map(|index| (index * size_of::<i64>()) as i64)).ok();
        room.write([elements as i32])?;
    }
    give_no_hints(info)?;
    Ok((verbosity(), names.handle(), binding(false)))
}

pub fn t_event_handle_alloc(index: i32, _object: Address, info: Info) -> Result<ToolHandle> {
    let kind = *at(&EventKind::ALL, index)?;
    check_hints(info)?;
    LazyLock::force(&ORIGIN);
    let mut tools = tools()?;
    let handle = tools.new_handle();
    tools
        .events
        .registrations
        .insert(handle, Registration { kind, callbacks: BTreeMap::new(), on_drop: None, dropped: 0 });
    Ok(handle)
}

pub fn t_event_handle_free(handle: ToolHandle, data: Address, function: Callback) -> Result<()> {
    let mut tools = tools()?;
    tools.events.registrations.remove(&handle).ok_or(ToolError::HANDLE)?;
    tools.events.freed.extend(function.required().ok().map(|function| (handle, (function, data.value()))));
    tools.events.rewatch();
    drop(tools);
    deliver();
    Ok(())
}

fn safety_level(safety: Choice) -> Result<i32> {
    Ok(safety.among(Family::Safety, "a safety level")?)
}

pub fn t_event_register_callback(
    handle: ToolHandle,
    safety: Choice,
    info: Info,
    data: Address,
    function: Callback,
) -> Result<()> {
    t_event_callback_set_info(handle, safety, info)?;
    let (mut tools, safety) = (tools()?, safety_level(safety)?);
    let callbacks = &mut tools.events.find(handle)?.callbacks;
    match function.required() {
        Ok(function) => callbacks.insert(safety, (function, data.value())),
        Err(_) => callbacks.remove(&safety),
    };
    tools.events.rewatch();
    Ok(())
}

pub fn t_event_set_dropped_handler(handle: ToolHandle, function: Callback) -> Result<()> {
    tools()?.events.find(handle)?.on_drop = function.required().ok();
    Ok(())
}

// No hint changes anything, so none is kept.

pub fn t_event_handle_set_info(handle: ToolHandle, info: Info) -> Result<()> {
    tools()?.events.find(handle)?;
    Ok(check_hints(info)?)
}

pub fn t_event_handle_get_info(handle: ToolHandle) -> Result<Info> {
    tools()?.events.find(handle)?;
    Ok(new_info([])?)
}

pub fn t_event_callback_set_info(handle: ToolHandle, safety: Choice, info: Info) -> Result<()> {
    t_event_handle_set_info(handle, info)?;
    safety_level(safety).map(drop)
}

pub fn t_event_callback_get_info(handle: ToolHandle, safety: Choice) -> Result<Info> {
    safety_level(safety)?;
    t_event_handle_get_info(handle)
}

fn event(instance: ToolHandle) -> Result<Event> {
    tools()?.events.current.filter(|current| current.0 == instance).map(|current| current.1).ok_or(ToolError::HANDLE)
}

pub fn t_event_read(instance: ToolHandle, index: i32, place: Array<u8>) -> Result<()> {
    let event = event(instance)?;
    Ok(place.write(at(&event.values[..elements(event.kind)], index)?.to_ne_bytes())?)
}

pub fn t_event_copy(instance: ToolHandle, place: Array<u8>) -> Result<()> {
    let event = event(instance)?;
    Ok(place
        .write(event.values[..elements(event.kind)].iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<_>>())?)
}

pub fn t_event_get_timestamp(instance: ToolHandle) -> Result<i64> {
    event(instance).map(|event| timestamp(event.time))
}

pub fn t_event_get_source(instance: ToolHandle) -> Result<i32> {
    event(instance).map(|_| 0)
}
