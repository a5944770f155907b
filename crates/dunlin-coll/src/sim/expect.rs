//! What the standard says each rank starts and ends with. It shares no code with the algorithms.

use super::Case;
use super::memory::{Byte, Term, Terms};
use crate::{Collective, Member};
use std::ops::Range;

/// A rank's buffers.
pub struct Buffers {
    pub send: Vec<Byte>,
    pub receive: Vec<Byte>,
    /// What `receive` must begin with at the end.
    pub result: Vec<Byte>,
}

/// The balanced combination of the first `keep` of `terms`, grouped as if all were there.
fn balanced(table: &mut Terms, terms: &[Term], keep: usize) -> Option<Term> {
    if keep == 0 || terms.len() == 1 {
        return terms[..keep].first().copied();
    }
    let (left, right) = terms.split_at(terms.len().div_ceil(2));
    let halves = [balanced(table, left, keep.min(left.len())), balanced(table, right, keep.saturating_sub(left.len()))];
    join(table, halves)
}

fn join(table: &mut Terms, terms: [Option<Term>; 2]) -> Option<Term> {
    terms.into_iter().flatten().reduce(|left, right| table.combine(left, right))
}

fn runs(case: &Case, group: Range<usize>) -> Vec<Vec<Term>> {
    let ranks: Vec<_> = group.map(|rank| rank as Term).collect();
    ranks.chunk_by(|&a, &b| case.nodes[a as usize] == case.nodes[b as usize]).map(<[_]>::to_vec).collect()
}

/// The term that each rank's result is made of, in a reduction.
fn reductions(case: &Case, table: &mut Terms) -> Vec<Option<Term>> {
    let mut results = Vec::new();
    while results.len() < case.ranks() {
        let (group, runs) = (case.group(results.len()), runs(case, case.peers(results.len())));
        let exclusive = case.collective == Collective::Exscan;
        let mut total = |run: &Vec<Term>| {
            let most = balanced(table, run, run.len() - usize::from(exclusive));
            join(table, [most, run.last().copied().filter(|_| exclusive)])
        };
        let totals: Vec<_> = runs.iter().flat_map(&mut total).collect();
        if !exclusive && case.collective != Collective::Scan {
            results.resize(group.end, balanced(table, &totals, totals.len()));
            continue;
        }
        for (index, run) in runs.iter().enumerate() {
            let earlier = balanced(table, &totals, index);
            for position in 0..run.len() {
                let within = balanced(table, run, position + usize::from(!exclusive));
                results.push(join(table, [earlier, within]));
            }
        }
    }
    results
}

fn neighbor_buffers(case: &Case, rank: usize) -> (usize, Vec<Byte>) {
    let same_for_all = matches!(case.collective, Collective::NeighborAllgather | Collective::NeighborAllgatherv);
    let offset = |from: usize, block: usize| -> usize {
        let to = |to: &Option<Member>| to.map_or(from, |to| to as usize);
        case.neighbors(from).destinations[..block].iter().map(|edge| case.block(from, to(edge))).sum()
    };
    let own = case.neighbors(rank);
    let mut result = Vec::new();
    for (block, &source) in own.sources.iter().enumerate() {
        let Some(from) = source.map(|from| from as usize) else {
            result.resize(result.len() + case.block(rank, rank), Byte::UNDEFINED);
            continue;
        };
        let theirs = case.neighbors(from);
        let earlier = own.sources[..block].iter().filter(|&&other| other == source).count();
        let mut edges = (0..).zip(&theirs.destinations).filter(|&(_, &to)| to == Some(rank as Member));
        let sent = if own.cartesian { block ^ 1 } else { edges.nth(earlier).map_or(0, |(block, _)| block) };
        result.extend(Byte::run(
            from as Term,
            if same_for_all { 0 } else { offset(from, sent) },
            case.block(from, rank),
        ));
    }
    (if same_for_all { case.block(rank, rank) } else { offset(rank, own.destinations.len()) }, result)
}

pub fn buffers(case: &Case, table: &mut Terms) -> Vec<Buffers> {
    use Collective::*;
    let reductions = reductions(case, table);
    // How far into each rank's input the next receiver's block lies.
    let mut dealt = vec![0; case.ranks()];
    let of_rank = |rank: usize| {
        let (group, peers, is_root) = (case.group(rank), case.peers(rank), rank == case.root);
        let takes_part = peers.contains(&case.root);
        let only = |present: bool, bytes| if present { bytes } else { 0 };
        let for_each = |ranks: Range<usize>| ranks.map(|to| case.block(rank, to)).sum::<usize>();
        let gathered = || peers.clone().flat_map(|from| Byte::run(from as Term, 0, case.block(from, rank))).collect();
        let reduced =
            |offset, bytes| reductions[rank].map_or(Vec::new(), |term| Byte::run(term, offset, bytes).collect());
        let mut deal = |from: usize| {
            let bytes = case.block(from, rank);
            dealt[from] += bytes;
            Byte::run(from as Term, dealt[from] - bytes, bytes)
        };
        let (input, result) = match case.collective {
            Barrier => (0, Vec::new()),
            Bcast => (
                only(is_root, case.bytes),
                Byte::run(case.root as Term, 0, only(is_root || takes_part, case.bytes)).collect(),
            ),
            Gather | Gatherv => {
                (only(takes_part, case.block(rank, case.root)), if is_root { gathered() } else { Vec::new() })
            }
            Scatter | Scatterv => (
                only(is_root, for_each(peers.clone())),
                if takes_part { deal(case.root).collect() } else { Vec::new() },
            ),
            Allgather | Allgatherv => (case.block(rank, peers.start), gathered()),
            Alltoall | Alltoallv => (for_each(peers.clone()), peers.clone().flat_map(deal).collect()),
            Reduce => (only(takes_part, case.bytes), reduced(0, only(is_root, case.bytes))),
            Allreduce | Scan | Exscan => (case.bytes, reduced(0, case.bytes)),
            ReduceScatterBlock | ReduceScatter => {
                (for_each(group.clone()), reduced(for_each(group.start..rank), case.block(rank, rank)))
            }
            NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv => {
                neighbor_buffers(case, rank)
            }
        };
        let send: Vec<_> = Byte::run(rank as Term, 0, input).collect();
        let mut receive = vec![Byte::UNDEFINED; result.len()];
        if !(case.arguments(rank).call.in_place || case.collective == Bcast && is_root) {
            return Buffers { send, receive, result };
        }
        match case.collective {
            Scatter | Scatterv => return Buffers { send, receive: Vec::new(), result: Vec::new() },
            Exscan if rank == 0 => return Buffers { send: Vec::new(), receive: send.clone(), result: send },
            Gather | Gatherv | Allgather | Allgatherv => {
                let offset: usize = (0..rank).map(|from| case.block(from, rank)).sum();
                receive[offset..][..input].copy_from_slice(&send);
            }
            _ => receive = send,
        }
        Buffers { send: Vec::new(), receive, result }
    };
    (0..case.ranks()).map(of_rank).collect()
}
