//! Windows: making and freeing them, and what the program can ask of them or keep in them.

use super::attributes::deliver;
use super::enter;
use super::info::{check_hints, hint, new_info};
use super::memory::{alignment, byte_count};
use crate::abi::{Dialect, Family};
use crate::args::{Address, Array, Callback, Comm, GroupHandle, Handle, Info, Keyval, Text, Win};
use crate::constants::standard;
use crate::fault::{Fault, Result, fault};
use crate::objects::attributes::{Attributes, create_key, free_key};
use crate::objects::handlers::{Handler, Owner};
use crate::objects::table::lock;
use dunlin_engine::window::{Exposure, Flavor, WindowId};
use dunlin_engine::{CommId, Party};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

const SCATTERED: &str = "alloc_shared_noncontig";

/// The hints that are kept for the program to read back, with their defaults.
const HINTS: [(&str, &str); 7] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    (SCATTERED, "false"),
];

static STATES: Mutex<BTreeMap<Win, Arc<State>>> = Mutex::new(BTreeMap::new());

/// What the C interface keeps for a window, beside the engine's part.
struct State {
    base: usize,
    /// The program is given the addresses of these. The processor is little-endian, so each also serves as an `int`.
    size: usize,
    unit: usize,
    flavor: usize,
    model: usize,
    name: Mutex<Vec<u8>>,
    hints: Mutex<Hints>,
    attributes: Attributes,
}

type Hints = [String; HINTS.len()];

impl From<WindowId> for Win {
    fn from(id: WindowId) -> Self {
        Self::from_bits(id.0.bits())
    }
}

impl Win {
    /// The engine checks the id when it is used.
    #[inline(always)]
    pub(super) fn try_id(self) -> Option<WindowId> {
        self.bits().map(|bits| WindowId(CommId::from_bits(bits)))
    }

    #[inline(always)]
    pub(super) fn id(self) -> Result<WindowId> {
        self.try_id().ok_or_else(|| self.invalid())
    }

    fn state(self) -> Result<Arc<State>> {
        super::check_running()?;
        lock(&STATES).get(&self).cloned().ok_or_else(|| self.invalid())
    }

    /// The window that owns a communicator, if any does.
    pub fn owning(comm: CommId) -> Option<Self> {
        Some(Self::from(WindowId(comm))).filter(|win| lock(&STATES).contains_key(win))
    }
}

/// Takes from `info` the values that make sense for their hints.
fn take_hints(info: Info, hints: &mut [String]) -> Result<()> {
    check_hints(info)?;
    for ((key, default), kept) in HINTS.into_iter().zip(hints) {
        let is_valid = |value: &String| match key {
            "accumulate_ordering" => {
                value == "none" || value.split(',').all(|order| default.split(',').any(|known| known == order.trim()))
            }
            "accumulate_ops" => value == "same_op" || value == default,
            "mpi_accumulate_granularity" => value.parse::<usize>().is_ok(),
            _ => value == "true" || value == "false",
        };
        if let Some(value) = hint(info, key)?.map(|value| value.to_ascii_lowercase()).filter(is_valid) {
            *kept = value;
        }
    }
    Ok(())
}

fn create(abi: &Dialect, mut own: Exposure, info: Info, comm: Comm) -> Result<(*mut u8, Win)> {
    let mut hints = HINTS.map(|(_, default)| default.to_owned());
    take_hints(info, &mut hints)?;
    (own.align, own.scattered) = (alignment(info)?, hints.last().is_some_and(|scattered| scattered == "true"));
    let (mut mpi, comm) = (enter()?, comm.id()?);
    // SAFETY: the C caller promises that its memory lasts as long as the window.
    let id = unsafe { mpi.create_window(comm, own)? };
    let base = match own.flavor {
        Flavor::Create | Flavor::Dynamic => own.start,
        _ => mpi.comm_rank(comm).and_then(|rank| mpi.window_part(id, Party::Rank(rank as i32)))?.start,
    };
    let flavor = match own.flavor {
        Flavor::Create => standard::WIN_FLAVOR_CREATE,
        Flavor::Allocate => standard::WIN_FLAVOR_ALLOCATE,
        Flavor::Shared => standard::WIN_FLAVOR_SHARED,
        Flavor::Dynamic => standard::WIN_FLAVOR_DYNAMIC,
    };
    let state = State {
        base: base.expose_provenance(),
        size: own.size,
        unit: own.unit,
        flavor: abi.export(Family::Flavor, flavor) as usize,
        model: abi.export(Family::Model, standard::WIN_UNIFIED) as usize,
        name: Mutex::default(),
        hints: hints.into(),
        attributes: Attributes::default(),
    };
    lock(&STATES).insert(id.into(), Arc::new(state));
    Owner::Win(id.into()).attach(Handler::FATAL);
    Ok((base, id.into()))
}

fn exposure(flavor: Flavor, size: i64, unit: i64) -> Result<Exposure> {
    let unit = usize::try_from(unit)
        .ok()
        .filter(|&unit| unit > 0)
        .ok_or_else(|| fault!(Disp, "disp_unit {unit} is not positive"))?;
    Ok(Exposure::new(flavor, byte_count(size)?, unit))
}

pub fn win_create(abi: &Dialect, base: Address, size: i64, unit: i64, info: Info, comm: Comm) -> Result<Win> {
    Ok(create(abi, Exposure { start: base.start, ..exposure(Flavor::Create, size, unit)? }, info, comm)?.1)
}

pub fn win_allocate(abi: &Dialect, size: i64, unit: i64, info: Info, comm: Comm) -> Result<(*mut u8, Win)> {
    create(abi, exposure(Flavor::Allocate, size, unit)?, info, comm)
}

pub fn win_allocate_shared(abi: &Dialect, size: i64, unit: i64, info: Info, comm: Comm) -> Result<(*mut u8, Win)> {
    create(abi, exposure(Flavor::Shared, size, unit)?, info, comm)
}

pub fn win_create_dynamic(abi: &Dialect, info: Info, comm: Comm) -> Result<Win> {
    Ok(create(abi, Exposure::new(Flavor::Dynamic, 0, 1), info, comm)?.1)
}

pub fn win_attach(win: Win, base: Address, size: i64) -> Result<()> {
    // SAFETY: the C caller promises that the memory lasts until it is detached.
    Ok(unsafe { enter()?.attach_region(win.id()?, base.start, byte_count(size)?) }?)
}

pub fn win_detach(win: Win, base: Address) -> Result<()> {
    Ok(enter()?.detach_region(win.id()?, base.start)?)
}

pub fn win_free(win: &mut Win) -> Result<()> {
    enter()?.check_window_idle(win.id()?)?;
    win.state()?.attributes.clear(*win)?;
    enter()?.free_window(win.id()?)?;
    lock(&STATES).remove(win);
    Owner::Win(std::mem::replace(win, Win::NULL)).detach();
    Ok(())
}

/// A part that this rank cannot load from has no bytes. An empty one has an address only as a place in a row of parts.
pub fn win_shared_query(win: Win, rank: Party) -> Result<(i64, i64, *mut u8)> {
    let part = enter()?.window_part(win.id()?, rank)?;
    let is_scattered = || Ok::<_, Fault>(lock(&win.state()?.hints).last().is_some_and(|hint| hint == "true"));
    let is_absent = part.start.is_null() || (part.size == 0 && is_scattered()?);
    let (size, start) = if is_absent { (0, std::ptr::null_mut()) } else { (part.size as i64, part.start) };
    Ok((size, part.unit as i64, start))
}

pub fn win_get_group(win: Win) -> Result<GroupHandle> {
    GroupHandle::new(enter()?.window_group(win.id()?)?)
}

pub fn win_set_name(win: Win, name: Text) -> Result<()> {
    let (state, name) = (win.state()?, name.object_name()?);
    *lock(&state.name) = name.into();
    Ok(enter()?.set_window_name(win.id()?, &String::from_utf8_lossy(name))?)
}

pub fn win_get_name(win: Win, name: Text) -> Result<i32> {
    match win {
        Win::NULL => name.write("MPI_WIN_NULL", standard::MAX_OBJECT_NAME),
        _ => name.write(&*lock(&win.state()?.name), standard::MAX_OBJECT_NAME),
    }
}

pub fn win_set_info(win: Win, info: Info) -> Result<()> {
    // The last hint says how the memory was laid out, which cannot change.
    take_hints(info, &mut lock(&win.state()?.hints)[..HINTS.len() - 1])
}

pub fn win_get_info(win: Win) -> Result<Info> {
    let values = lock(&win.state()?.hints).clone();
    new_info(HINTS.map(|(key, _)| key).into_iter().zip(values).chain([super::environment::memory_kinds()]))
}

pub fn win_create_keyval(copy: Callback, delete: Callback, extra_state: Address) -> Result<Keyval> {
    create_key::<Win>(copy, delete, extra_state.value())
}

pub fn win_free_keyval(keyval: &mut Keyval) -> Result<()> {
    free_key::<Win>(keyval)
}

pub fn win_set_attr(win: Win, keyval: Keyval, value: Address) -> Result<()> {
    win.state()?.attributes.set(win, keyval, value.value())
}

pub fn win_get_attr(win: Win, keyval: Keyval, place: Array<usize>) -> Result<bool> {
    let state = win.state()?;
    let address = |value: &usize| Some(std::ptr::from_ref(value).expose_provenance());
    let value = match keyval {
        Keyval::WIN_BASE => Some(state.base),
        Keyval::WIN_SIZE => address(&state.size),
        Keyval::WIN_DISP_UNIT => address(&state.unit),
        Keyval::WIN_CREATE_FLAVOR => address(&state.flavor),
        Keyval::WIN_MODEL => address(&state.model),
        _ => state.attributes.get::<Win>(keyval)?,
    };
    deliver(value, place)
}

pub fn win_delete_attr(win: Win, keyval: Keyval) -> Result<()> {
    win.state()?.attributes.delete(win, keyval)
}
