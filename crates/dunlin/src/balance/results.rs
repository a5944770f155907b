//! A pool's results: recorded where their tasks ran, and put in order on the root.
//!
//! The root's tasks have their indices as ids. One that a task makes has its maker's rank and a serial number. A rank
//! runs one task at a time, so a task's children have consecutive numbers, and its record need only count them.

use super::parcel::{WORD, Words, set_word, word_at};
use crate::Comm;
use crate::error::Inner;

const SERIAL_BITS: u32 = 40;
/// A record is a task's id, the number of its children and the length of its result, and then the result.
const HEADER: usize = 3 * WORD;

pub fn child_id(rank: usize, serial: u64) -> u64 {
    ((rank as u64 + 1) << SERIAL_BITS) + serial % (1 << SERIAL_BITS)
}

/// Whether a task is one of the root's.
pub fn is_given(id: u64) -> bool {
    id >> SERIAL_BITS == 0
}

/// Appends a header, after which the result goes. Returns its place.
#[inline]
pub fn open_record(records: &mut Vec<u8>, id: u64) -> usize {
    [id, 0, 0].into_iter().for_each(|word| records.push_word(word));
    records.len() - HEADER
}

#[inline]
pub fn close_record(records: &mut [u8], place: usize, children: u64) {
    set_word(records, place + WORD, children);
    set_word(records, place + 2 * WORD, (records.len() - place - HEADER) as u64);
}

#[derive(Default)]
pub struct Results {
    records: Vec<u8>,
    /// Where each record starts, in breadth-first order.
    order: Vec<usize>,
}

impl Results {
    /// Collective. `given` is the number of the root's tasks, and `made` that of this rank's. Only the root gets any.
    pub fn gather(comm: &Comm, root: usize, records: Vec<u8>, given: usize, made: u64) -> Inner<Self> {
        let (made, all) = (comm.gather(&(made as usize), root)?, comm.gather_v(&records, root)?);
        drop(records);
        let Some((made, all)) = made.zip(all) else { return Ok(Self::default()) };
        // Tasks are numbered by their makers: first the root's, then those of each rank.
        let mut firsts = vec![0, given];
        made.iter().for_each(|made| firsts.push(firsts[firsts.len() - 1] + made));

        let (mut order, mut families) = (vec![0; given], vec![(0, 0); firsts[firsts.len() - 1]]);
        let (mut place, mut end) = (0, 0);
        for (rank, records) in all.iter().enumerate() {
            let mut next_child = firsts[rank + 1];
            end += records.len();
            while place < end {
                let [id, children, len] = [0, 1, 2].map(|word| word_at(all.items(), place + word * WORD) as usize);
                families[firsts[id >> SERIAL_BITS] + id % (1 << SERIAL_BITS)] = (place, next_child);
                (place, next_child) = (place + HEADER + len, next_child + children);
            }
        }
        // `order` holds each task's number until its turn, and then its record's place.
        order.iter_mut().enumerate().for_each(|(task, entry)| *entry = task);
        for turn in 0..families.len() {
            let (place, first_child) = families[order[turn]];
            order[turn] = place;
            order.extend(first_child..first_child + word_at(all.items(), place + WORD) as usize);
        }
        Ok(Self { records: all.into_items(), order })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let len = |place| word_at(&self.records, place + 2 * WORD) as usize;
        self.order.iter().map(move |&place| &self.records[place + HEADER..][..len(place)])
    }
}
