//! Symbolic bytes, and a rank's memory of them.

use crate::{Area, Place};
use foldhash::HashMap;

/// A rank's input, by its number, or two terms combined.
pub type Term = u32;

/// Byte `offset` of `term`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Byte {
    pub term: Term,
    pub offset: u32,
}

impl Byte {
    pub const UNDEFINED: Self = Self { term: Term::MAX, offset: 0 };

    pub fn run(term: Term, offset: usize, bytes: usize) -> impl Iterator<Item = Self> {
        (offset..offset + bytes).map(move |offset| Self { term, offset: offset as u32 })
    }
}

/// Numbers the terms, so that two are equal only if they combine the same inputs in the same order and grouping.
pub struct Terms {
    inputs: usize,
    combined: HashMap<(Term, Term), Term>,
}

impl Terms {
    pub fn new(inputs: usize) -> Self {
        Self { inputs, combined: HashMap::default() }
    }

    pub fn combine(&mut self, left: Term, right: Term) -> Term {
        let next = (self.inputs + self.combined.len()) as Term;
        *self.combined.entry((left, right)).or_insert(next)
    }

    pub fn reduce(&mut self, left: &[Byte], right: &[Byte], unit: usize) -> Result<Vec<Byte>, String> {
        if !left.len().is_multiple_of(unit)
            || left.iter().step_by(unit).any(|byte| !(byte.offset as usize).is_multiple_of(unit))
        {
            return Err("a reduction splits an element".into());
        }
        let combine = |(left, right): (&Byte, &Byte)| match left.offset == right.offset {
            true => Ok(Byte { term: self.combine(left.term, right.term), offset: left.offset }),
            false => Err(format!("byte {} is reduced with byte {}", left.offset, right.offset)),
        };
        left.iter().zip(right).map(combine).collect()
    }
}

/// What this round's transfers do with a byte.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Use {
    Idle,
    Read,
    Written,
}

pub struct Memory {
    bytes: [Vec<Byte>; 3],
    uses: [Vec<Use>; 3],
    claims: Vec<(Place, usize)>,
}

impl Memory {
    pub fn new(send: Vec<Byte>, receive: Vec<Byte>, scratch: usize) -> Self {
        let bytes = [send, receive, vec![Byte::UNDEFINED; scratch]];
        Self { uses: bytes.each_ref().map(|area| vec![Use::Idle; area.len()]), bytes, claims: Vec::new() }
    }

    pub fn receive_area(&self) -> &[Byte] {
        &self.bytes[Area::Receive as usize]
    }

    fn span(&mut self, place: Place, bytes: usize, tolerated: Use) -> Result<&mut [Byte], String> {
        let (area, span) = (place.area as usize, place.offset..place.offset + bytes);
        let uses = self.uses[area].get(span.clone()).ok_or("it is out of bounds")?;
        if uses.iter().any(|&used| used > tolerated) {
            return Err("it races with a transfer of the same round".into());
        }
        Ok(&mut self.bytes[area][span])
    }

    pub fn read(&mut self, place: Place, bytes: usize) -> Result<Vec<Byte>, String> {
        let data = self.span(place, bytes, Use::Read)?;
        if data.contains(&Byte::UNDEFINED) { Err("it reads undefined bytes".into()) } else { Ok(data.to_vec()) }
    }

    pub fn write(&mut self, place: Place, data: &[Byte]) -> Result<(), String> {
        if place.area == Area::Send {
            return Err("it writes to the send buffer".into());
        }
        self.span(place, data.len(), Use::Idle)?.copy_from_slice(data);
        Ok(())
    }

    /// Marks bytes as in a transfer's use until the round ends.
    pub fn claim(&mut self, place: Place, bytes: usize, used: Use) {
        self.uses[place.area as usize][place.offset..][..bytes].fill(used);
        self.claims.push((place, bytes));
    }

    pub fn end_round(&mut self) {
        for (place, bytes) in self.claims.drain(..) {
            self.uses[place.area as usize][place.offset..][..bytes].fill(Use::Idle);
        }
    }
}
