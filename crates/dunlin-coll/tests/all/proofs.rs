//! Every algorithm, through the simulator's checker.

use dunlin_coll::Collective::{self, *};
use dunlin_coll::sim::{Case, Fault, Sizes, check};
use dunlin_coll::{MAX_PUBLISH, Neighbors, Tuning};
use std::sync::Arc;

/// Pieces so short that a few bytes exercise the segmenting.
fn tiny_pieces() -> Tuning {
    let mut tuning = Tuning::default();
    (tuning.figures.piece_bytes, tuning.figures.least_piece_bytes, tuning.figures.scratch_bytes) = (3, 2, 40);
    tuning
}

/// A seeded source of small numbers.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }
}

const PLACEMENTS: usize = 5;

fn placement(kind: usize, ranks: usize, dice: &mut Dice) -> Arc<[u32]> {
    let (width, mut node) = (1 + dice.below(9), 0);
    let node_of = |rank| match kind % PLACEMENTS {
        0 => 0,
        1 => rank / width,
        2 => rank % (width + 1),
        3 => {
            node += usize::from(dice.below(width + 1) == 0);
            node
        }
        _ => {
            node = if dice.below(3) == 0 { dice.below(width + 1) } else { node };
            node
        }
    };
    (0..ranks).map(node_of).map(|node| 1000 - node as u32).collect()
}

fn is_reduction(collective: Collective) -> bool {
    matches!(collective, Reduce | Allreduce | ReduceScatterBlock | ReduceScatter | Scan | Exscan)
}

/// A call with a random root, size and unit, and the tuning to go with it.
fn draw(collective: Collective, ranks: usize, kind: usize, dice: &mut Dice) -> (Case, Tuning) {
    let unit = if is_reduction(collective) { [1, 1, 2, 4][dice.below(4)] } else { 1 };
    let is_vector = matches!(collective, Bcast | Reduce | Allreduce);
    let most = if is_vector { 2 * ranks + 8 } else { (128 / ranks).clamp(2, 12) };
    let case = Case {
        nodes: placement(kind, ranks, dice),
        ranks_per_core: [1, 1, 4][dice.below(3)],
        unit,
        sizes: Sizes::Varied(dice.below(1000) as u64),
        root: dice.below(ranks),
        in_place: !collective.is_neighborhood() && dice.below(2) == 0,
        ..Case::new(collective, ranks, ranks, unit * if dice.below(40) == 0 { 0 } else { 1 + dice.below(most) })
    };
    (case, if dice.below(3) < 1 + usize::from(ranks < 20) { tiny_pieces() } else { Tuning::default() })
}

fn prove(case: &Case, name: &str, tuning: &Tuning) {
    if let Err(fault) = check(case, tuning) {
        panic!("{name}: {fault}\n{case:?}\npieces of {}", tuning.figures.piece_bytes);
    }
}

fn prove_each_algorithm(case: &Case, tuning: &Tuning) {
    prove(case, "the model's choice", tuning);
    tuning.each_forced(case.collective).for_each(|(name, tuning)| prove(case, name, &tuning));
}

fn prove_up_to_70_ranks(collective: Collective) {
    let mut dice = Dice(collective as u64);
    for ranks in 1..=70 {
        for kind in 0..PLACEMENTS * if ranks <= 12 { 8 } else { 1 } {
            let (case, tuning) = draw(collective, ranks, kind, &mut dice);
            prove_each_algorithm(&case, &tuning);
        }
    }
}

macro_rules! up_to_70_ranks {
    ($($test:ident: $($collective:ident)*;)*) => {$(
        #[test]
        fn $test() {
            $(prove_up_to_70_ranks($collective);)*
        }
    )*};
}

up_to_70_ranks! {
    barrier: Barrier;
    bcast: Bcast;
    gather_and_scatter: Gather Gatherv Scatter Scatterv;
    allgather: Allgather Allgatherv;
    alltoall: Alltoall Alltoallv;
    reduce: Reduce;
    allreduce: Allreduce;
    reduce_scatter: ReduceScatterBlock ReduceScatter;
    scans: Scan Exscan;
    neighbors_on_a_ring: NeighborAllgather NeighborAllgatherv NeighborAlltoall NeighborAlltoallv;
}

#[test]
fn messages_longer_than_a_publish() {
    for collective in [Bcast, Allgather, Allreduce] {
        let case = Case { root: 1, ..Case::new(collective, 3, 2, MAX_PUBLISH + 1000) };
        prove_each_algorithm(&case, &Tuning::default());
    }
}

#[test]
fn hybrid_in_both_orders() {
    let mut orders_differ = false;
    for (ranks, per_node) in [(16, 4), (24, 3), (48, 8), (64, 64), (70, 7), (70, 8)] {
        let case = Case::new(Allgather, ranks, per_node, 2);
        let [near_first, far_first] = [1e6, 1e-3].map(|network_rate| {
            let mut tuning = Tuning::default();
            tuning.figures.network_rate = network_rate;
            tuning.force(Allgather, "hybrid").unwrap();
            prove(&case, "hybrid", &tuning);
            case.schedule(0, &tuning)
        });
        orders_differ |= near_first != far_first;
    }
    assert!(orders_differ);
}

#[test]
fn intercommunicators() {
    let mut dice = Dice(1);
    for collective in Collective::ALL.into_iter().filter(|c| !c.is_neighborhood() && !matches!(c, Scan | Exscan)) {
        for (kind, ranks) in (2..=12).cycle().take(150).chain([33, 70]).enumerate() {
            let (case, tuning) = draw(collective, ranks, kind, &mut dice);
            prove(
                &Case { second_group: Some(1 + dice.below(ranks - 1)), in_place: false, ..case },
                "intercommunicator",
                &tuning,
            );
        }
    }
}

fn prove_topology(topology: Vec<Neighbors>, dice: &mut Dice) {
    let topology: Vec<_> = topology.into_iter().map(Arc::new).collect();
    for collective in Collective::ALL.into_iter().filter(|collective| collective.is_neighborhood()) {
        let (case, tuning) = draw(collective, topology.len(), 1, dice);
        prove_each_algorithm(&Case { topology: Some(topology.clone()), ..case }, &tuning);
    }
}

#[test]
fn neighbors_on_grids() {
    let mut dice = Dice(2);
    for _ in 0..100 {
        let (extents, periodic) = ([0; 2].map(|_| 1 + dice.below(3) as u32), [0; 2].map(|_| dice.below(2) == 0));
        let of_rank = |rank: u32| {
            let beside = |(dimension, stride): (usize, u32)| {
                let (extent, at) = (extents[dimension], rank / stride % extents[dimension]);
                let wrapped = |to: u32| rank - at * stride + to % extent * stride;
                [(at > 0, at + extent - 1), (at + 1 < extent, at + 1)]
                    .map(|(inside, to)| (inside || periodic[dimension]).then(|| wrapped(to)))
            };
            let ranks: Vec<_> = [(0, extents[1]), (1, 1)].into_iter().flat_map(beside).collect();
            Neighbors { sources: ranks.clone(), destinations: ranks, cartesian: true }
        };
        prove_topology((0..extents[0] * extents[1]).map(of_rank).collect(), &mut dice);
    }
}

#[test]
fn neighbors_on_graphs_with_loops_and_parallel_edges() {
    let mut dice = Dice(3);
    for ranks in (1..=8).cycle().take(100) {
        let mut topology = vec![Neighbors::default(); ranks];
        for _ in 0..dice.below(4 * ranks) {
            let (from, to) = (dice.below(ranks), dice.below(ranks));
            topology[from].destinations.push(Some(to as u32));
            topology[to].sources.push(Some(from as u32));
        }
        prove_topology(topology, &mut dice);
    }
}

/// Proves each algorithm whose schedules fit in the simulator. The model's choice must.
fn prove_large(collectives: &[Collective], ranks: usize, per_node: usize) {
    for &collective in collectives {
        let bytes = if matches!(collective, Bcast | Reduce | Allreduce) { 50 } else { 1 };
        let case = Case { root: ranks / 3, ..Case::new(collective, ranks, per_node, bytes) };
        prove(&case, "the model's choice", &Tuning::default());
        for (name, tuning) in Tuning::default().each_forced(collective) {
            let outcome = check(&case, &tuning);
            assert!(
                matches!(outcome, Ok(()) | Err(Fault::TooLarge(_))),
                "{collective:?} {name} on {ranks}: {outcome:?}"
            );
        }
    }
}

#[test]
fn hundreds_of_ranks() {
    for collective in Collective::ALL {
        prove_each_algorithm(&Case { root: 100, ..Case::new(collective, 257, 24, 1) }, &Tuning::default());
    }
}

#[test]
fn thousands_of_ranks() {
    prove_large(&[Barrier, Bcast, Gather, Scatter, Reduce, Allreduce, Scan, Exscan], 4096, 64);
    prove_large(&[Bcast, Gather, Scatter, Reduce, Scan], 3001, 56);
}

#[test]
fn thousands_of_ranks_with_a_block_for_each() {
    prove_large(&[Allgather, ReduceScatterBlock], 1000, 48);
    prove_large(&[Allgather, ReduceScatterBlock], 4096, 64);
    prove_large(&[Alltoall], 700, 48);
}
