//! A datatype's layout as bytes, for another process.
//!
//! It is a list of nodes in 64-bit words, each of which refers only to earlier ones, and the last is the type. A part
//! that is used many times is written once. Reading goes through the constructors, which check everything.

use super::{Constructor, Datatype, Form, Inner};
use crate::{DataError, ErrorKind, Named};
use std::collections::HashMap;
use std::sync::Arc;

const NAMED: i64 = 0;
const RESIZED: i64 = 1;
const STRIDED: i64 = 2;
const BLOCKS: i64 = 3;

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    /// The node that stands for each part.
    written: HashMap<*const Inner, i64>,
    nodes: i64,
}

impl Writer {
    fn push(&mut self, words: impl IntoIterator<Item = i64>) {
        self.bytes.extend(words.into_iter().flat_map(i64::to_le_bytes));
    }

    fn node(&mut self, datatype: &Datatype) -> i64 {
        if let Some(&node) = self.written.get(&Arc::as_ptr(&datatype.0)) {
            return node;
        }
        match (datatype.constructor(), datatype.form()) {
            (&Constructor::Named(named), _) | (_, Form::Basic(named)) => self.push([NAMED, named as i64]),
            (&Constructor::Resized { lb, extent, ref of }, _) => {
                let of = self.node(of);
                self.push([RESIZED, lb, extent, of]);
            }
            (_, Form::Same(of)) => return self.node(of),
            (_, Form::Strided { count, length, stride, of }) => {
                let of = self.node(of);
                self.push([STRIDED, count, length, stride, of]);
            }
            (_, Form::Blocks(blocks)) => {
                let types: Vec<_> = blocks.types.iter().map(|of| self.node(of)).collect();
                // An empty block's displacement may overflow, and means nothing.
                let displacements: Vec<_> =
                    blocks.displacements.iter().map(|at| at.wrapping_mul(blocks.scale)).collect();
                self.push([BLOCKS]);
                for list in [blocks.lengths, &displacements, &types] {
                    self.push(std::iter::once(list.len() as i64).chain(list.iter().copied()));
                }
            }
        }
        self.written.insert(Arc::as_ptr(&datatype.0), self.nodes);
        self.nodes += 1;
        self.nodes - 1
    }
}

struct Reader<'a> {
    words: &'a [[u8; 8]],
    nodes: Vec<Datatype>,
}

impl Reader<'_> {
    fn word(&mut self) -> Option<i64> {
        self.words.split_off_first().map(|word| i64::from_le_bytes(*word))
    }

    fn list(&mut self) -> Option<Vec<i64>> {
        let len = usize::try_from(self.word()?).ok()?;
        Some(self.words.split_off(..len)?.iter().map(|word| i64::from_le_bytes(*word)).collect())
    }

    fn part(&self, node: i64) -> Option<Datatype> {
        self.nodes.get(usize::try_from(node).ok()?).cloned()
    }

    fn next_part(&mut self) -> Option<Datatype> {
        self.word().and_then(|node| self.part(node))
    }

    fn node(&mut self) -> Option<Datatype> {
        match self.word()? {
            NAMED => Ok(Datatype::named(*Named::ALL.get(usize::try_from(self.word()?).ok()?)?).clone()),
            RESIZED => Datatype::resized(self.word()?, self.word()?, &self.next_part()?),
            STRIDED => Datatype::hvector(self.word()?, self.word()?, self.word()?, &self.next_part()?),
            BLOCKS => {
                let (lengths, displacements) = (self.list()?, self.list()?);
                let types: Vec<_> = self.list()?.into_iter().map(|node| self.part(node)).collect::<Option<_>>()?;
                match (lengths.as_slice(), types.as_slice()) {
                    (&[length], [of]) => Datatype::hindexed_block(length, &displacements, of),
                    (_, [of]) => Datatype::hindexed(&lengths, &displacements, of),
                    _ => Datatype::structure(&lengths, &displacements, &types),
                }
            }
            _ => return None,
        }
        .ok()
    }
}

impl Datatype {
    /// The type map and bounds, without how they were made. Only the same version of this crate can read them.
    pub fn serialize(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.node(self);
        writer.bytes
    }

    /// A type with the layout that [`Self::serialize`] wrote. Any other bytes give an error or some valid type.
    pub fn deserialize(bytes: &[u8]) -> Result<Self, DataError> {
        let garbled = || DataError::new(ErrorKind::Type, format_args!("the datatype's description is garbled"));
        let (words, []) = bytes.as_chunks() else { return Err(garbled()) };
        let mut reader = Reader { words, nodes: Vec::new() };
        while !reader.words.is_empty() {
            let node = reader.node().ok_or_else(garbled)?;
            reader.nodes.push(node);
        }
        reader.nodes.pop().ok_or_else(garbled)
    }

    /// Whether both are clones of one type.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
