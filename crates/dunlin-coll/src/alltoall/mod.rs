//! Alltoall and Alltoallv. In the latter a rank knows only its own sizes, so no block can pass through a third rank.

mod bruck;
mod direct;
mod pairwise;
mod relay;
mod star;

use crate::plan::Algorithm;

const DIRECT: Algorithm = Algorithm { name: "direct", cost: direct::cost, build: direct::build };
const PAIRWISE: Algorithm = Algorithm { name: "pairwise", cost: pairwise::cost, build: pairwise::build };

pub(crate) const V_ALGORITHMS: &[Algorithm] = &[DIRECT, PAIRWISE];

pub(crate) const ALGORITHMS: &[Algorithm] = &[
    DIRECT,
    PAIRWISE,
    Algorithm { name: "bruck", cost: bruck::cost, build: bruck::build },
    Algorithm { name: "relay", cost: relay::cost, build: relay::build },
    Algorithm { name: "star", cost: star::cost, build: star::build },
];
