//! Numbers the places that a thread calls from.

use std::path::Path;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::kinds;
use super::python::Frame;
use crate::Place;
use crate::format::{Lane, MOST_SITES, TEXT_BYTES};
use crate::hook::{Call, Caller};

/// What is kept for sites without a place, which take the calls once the rest is used. No program has more names.
const RESERVED_SITES: usize = 2048;
const RESERVED_TEXT: usize = RESERVED_SITES * 64;
const QUICK_SLOTS: usize = 256;

/// The addresses of a name and of its caller, and a position within Python code.
type Key = (usize, usize, usize);

#[derive(Clone, Copy, Default)]
struct Found {
    site: u16,
    /// The caller is mpi4py, so a Python line would say more.
    interpreted: bool,
}

pub struct Sites {
    quick: [(Key, Found); QUICK_SLOTS],
    all: HashMap<Key, Found, FixedState>,
    unplaced: HashMap<&'static str, u16, FixedState>,
    text_length: usize,
}

impl Sites {
    pub fn new() -> Sites {
        let quick = [Default::default(); QUICK_SLOTS];
        Sites { quick, all: HashMap::default(), unplaced: HashMap::default(), text_length: 0 }
    }

    #[inline(always)]
    pub fn find(&mut self, lane: &mut Lane, call: Call) -> u16 {
        let caller = match call.caller {
            Caller::Address(address) => address,
            Caller::Source(location) => std::ptr::from_ref(location).addr(),
        };
        let found = self.recall(lane, call.name, (caller, 0), move || call.caller.place());
        found.interpreted.then(|| self.find_in_python(lane, call.name)).flatten().unwrap_or(found.site)
    }

    #[inline(never)]
    fn find_in_python(&mut self, lane: &mut Lane, name: &'static str) -> Option<u16> {
        let frame = Frame::current()?;
        Some(self.recall(lane, name, frame.key(), || Place::Source(frame.line())).site)
    }

    #[inline(always)]
    fn recall(&mut self, lane: &mut Lane, name: &'static str, at: (usize, usize), place: impl Fn() -> Place) -> Found {
        let key = (name.as_ptr().addr(), at.0, at.1);
        let slot = (key.0 ^ key.1 ^ key.2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - QUICK_SLOTS.ilog2());
        if self.quick[slot].0 != key {
            self.quick[slot].0 = key;
            self.quick[slot].1 = self.look_up(lane, name, slot, &{ place });
        }
        self.quick[slot].1
    }

    #[cold]
    #[inline(never)]
    fn look_up(&mut self, lane: &mut Lane, name: &'static str, slot: usize, place: &dyn Fn() -> Place) -> Found {
        let key = self.quick[slot].0;
        if let Some(&found) = self.all.get(&key) {
            return found;
        }
        if lane.site_count < MOST_SITES - RESERVED_SITES {
            let place = place();
            if let Some(site) = self.add(lane, name, &place, TEXT_BYTES - RESERVED_TEXT) {
                let in_mpi4py = |module| Path::new(module).parent().is_some_and(|folder| folder.ends_with("mpi4py"));
                let interpreted = matches!(&place, Place::Code { module, .. } if in_mpi4py(module));
                return *self.all.entry(key).or_insert(Found { site, interpreted });
            }
        }
        if !self.unplaced.contains_key(name) {
            let site = self.add(lane, name, &Place::Unknown, TEXT_BYTES).expect("there is room for every name");
            self.unplaced.insert(name, site);
        }
        Found { site: self.unplaced[name], interpreted: false }
    }

    fn add(&mut self, lane: &mut Lane, name: &str, place: &Place, text_limit: usize) -> Option<u16> {
        let room = lane.text.get_mut(self.text_length..text_limit)?;
        self.text_length += postcard::to_slice(&(name, place), room).ok()?.len();
        lane.sites[lane.site_count].kind = kinds::of(name) as u64;
        lane.site_count += 1;
        Some(lane.site_count as u16 - 1)
    }
}
