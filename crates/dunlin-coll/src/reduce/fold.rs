//! Combines the values of several subtrees on one rank, in the order of the fixed tree.

use crate::builder::Builder;
use crate::shape::Tree;
use crate::{Place, Side};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Here(Place),
    /// A message from this rank.
    From(usize),
}

/// The value of the subtree that begins at `start`.
#[derive(Clone, Copy)]
pub struct Operand {
    pub start: usize,
    pub source: Source,
}

/// In order. A subtree with no operand is left out of the result.
pub type Operands = SmallVec<Operand, 8>;

/// Splits two or more operands where the tree first separates them.
fn split<'t, 'o>(mut tree: Tree<'t>, operands: &'o [Operand]) -> [(Tree<'t>, &'o [Operand]); 2] {
    loop {
        let [left, right] = tree.halves();
        match operands.split_at(operands.partition_point(|operand| operand.start < right.start)) {
            ([], _) => tree = right,
            (_, []) => tree = left,
            (lower, upper) => return [(left, lower), (right, upper)],
        }
    }
}

/// Takes the messages one at a time, so it needs scratch only for the tree's depth. It waits between them, so the
/// round must have no send under way. Returns where the result is: `into`, unless the only operand is here.
pub fn in_turn(b: &mut Builder, tree: Tree, operands: &[Operand], into: Place, bytes: usize) -> Place {
    if let [only] = operands {
        return match only.source {
            Source::Here(place) => place,
            Source::From(rank) => {
                b.receive(rank, into, bytes);
                b.wait();
                into
            }
        };
    }
    let [left, right] = split(tree, operands);
    let is_message = |operands: &[Operand]| matches!(operands, [Operand { source: Source::From(_), .. }]);
    // An operand that lies at `into` has to be read before anything is written there.
    let right_first = is_message(left.1) && !is_message(right.1)
        || right.1.iter().any(|operand| operand.source == Source::Here(into));
    let (first, second, side) = if right_first { (right, left, Side::Left) } else { (left, right, Side::Right) };
    let with = in_turn(b, first.0, first.1, into, bytes);
    if let [Operand { source: Source::From(rank), .. }] = *second.1 {
        b.receive_reduce(rank, side, with, into, bytes);
        b.wait();
    } else {
        b.scope(|b| {
            let spare = b.scratch(if second.1.len() > 1 { bytes } else { 0 });
            let other = in_turn(b, second.0, second.1, spare, bytes);
            let (left, right) = if right_first { (other, with) } else { (with, other) };
            b.reduce(left, right, into, bytes);
        });
    }
    into
}

/// Starts every receive before it waits, as a round with sends under way must, and leaves the result at `into`. It
/// writes there early only if `into_is_idle`, meaning that no send reads it.
pub fn at_once(b: &mut Builder, tree: Tree, mut operands: Operands, into: Place, into_is_idle: bool, bytes: usize) {
    b.scope(|b| {
        let own = operands.iter().position(|operand| matches!(operand.source, Source::Here(_)));
        let pair = own.filter(|_| into_is_idle || operands.len() > 2).and_then(|own| sibling(tree, &operands, own));
        // Messages from the nearest rank below were sent first.
        let (count, first) = (operands.len(), own.unwrap_or(operands.len() - 1));
        let last_step = into_is_idle && count - usize::from(pair.is_some()) == 1;
        for index in (0..count).map(|i| (first + count - i) % count) {
            let Source::From(rank) = operands[index].source else { continue };
            let slot = if last_step { into } else { b.scratch(bytes) };
            match operands[first].source {
                Source::Here(with) if pair == Some(index) => {
                    b.receive_reduce(rank, if index < first { Side::Left } else { Side::Right }, with, slot, bytes);
                }
                _ => b.receive(rank, slot, bytes),
            }
            operands[index].source = Source::Here(slot);
        }
        if pair.is_some() {
            operands.remove(first);
        }
        b.wait();
        let result = in_turn(b, tree, &operands, into, bytes);
        b.copy(result, into, bytes);
    });
}

/// The operand that `own` is first combined with, if that is a single one.
fn sibling(tree: Tree, operands: &[Operand], own: usize) -> Option<usize> {
    match operands.len() {
        1 => None,
        2 => Some(1 - own),
        _ => match split(tree, operands) {
            [(left, lower), _] if own < lower.len() => sibling(left, lower, own),
            [(_, lower), (right, upper)] => Some(lower.len() + sibling(right, upper, own - lower.len())?),
        },
    }
}

/// One operand for each rank of `tree`: a message, but for `me`.
pub fn from_all(tree: Tree, me: usize, own: Place) -> Operands {
    let source = |rank| if rank == me { Source::Here(own) } else { Source::From(rank) };
    tree.range().map(|start| Operand { start, source: source(start) }).collect()
}
