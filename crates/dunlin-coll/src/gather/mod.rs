//! Gather and Scatter, which are the same transfers in opposite directions. Only the root of a `v` form knows the
//! sizes, so those are always direct.

pub(crate) mod direct;
mod tree;

use crate::builder::{Builder, RECEIVE, SEND};
use crate::job::Job;
use crate::plan::{Algorithm, with_radix};
use crate::shape::{Layout, Radix};
use crate::{Collective, Place};

const DIRECT: Algorithm = Algorithm { name: "direct", cost: direct::cost, build: direct::build };

pub(crate) const V_ALGORITHMS: &[Algorithm] = &[DIRECT];

pub(crate) const ALGORITHMS: &[Algorithm] =
    &[DIRECT, with_radix!("binomial", tree, TWO), with_radix!("knomial8", tree, EIGHT)];

/// A call's buffers, named for either direction.
struct Flow {
    gather: bool,
    /// The root's buffer of all blocks, and its layout.
    all: Place,
    blocks: Layout,
    /// This rank's own block.
    own: Place,
    own_bytes: usize,
}

impl Flow {
    fn new(job: &Job) -> Self {
        if matches!(job.call.collective, Collective::Gather | Collective::Gatherv) {
            Self { gather: true, all: RECEIVE, blocks: job.received(), own: SEND, own_bytes: job.call.send_bytes }
        } else {
            Self { gather: false, all: SEND, blocks: job.sent(), own: RECEIVE, own_bytes: job.call.receive_bytes }
        }
    }

    /// A transfer with a rank further from the root.
    fn with_child(&self, b: &mut Builder, child: usize, place: Place, bytes: usize) {
        if self.gather { b.receive(child, place, bytes) } else { b.send(child, place, bytes) }
    }

    fn with_parent(&self, b: &mut Builder, parent: usize, place: Place, bytes: usize) {
        if self.gather { b.send(parent, place, bytes) } else { b.receive(parent, place, bytes) }
    }

    /// A copy between a place further from the root's buffer and one nearer to it.
    fn copy(&self, b: &mut Builder, outer: Place, inner: Place, bytes: usize) {
        if self.gather { b.copy(outer, inner, bytes) } else { b.copy(inner, outer, bytes) }
    }

    /// Takes two actions in this order in a gather, and the other way round in a scatter.
    fn in_order(&self, b: &mut Builder, first: impl FnOnce(&mut Builder), second: impl FnOnce(&mut Builder)) {
        if self.gather {
            first(b);
            second(b);
        } else {
            second(b);
            first(b);
        }
    }
}
