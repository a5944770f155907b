//! The neighbourhood collectives: one round, with a message for each edge.

use crate::builder::{Builder, RECEIVE, SEND};
use crate::job::Job;
use crate::plan::Algorithm;
use crate::{Collective, Member, Neighbors};
use smallvec::SmallVec;

pub(crate) const ALGORITHMS: &[Algorithm] =
    &[Algorithm { name: "direct", cost: |m| m.shift(1, 2.0, m.bytes as f64).exchange(), build }];

/// A block and the rank at its other end.
type Edge = (usize, usize);

fn edges(ranks: &[Option<Member>]) -> SmallVec<Edge, 8> {
    ranks.iter().enumerate().filter_map(|(block, rank)| Some((block, (*rank)? as usize))).collect()
}

fn build(b: &mut Builder, job: &Job) {
    let Some(neighbors) = &job.team.neighbors else { return };
    if matches!(job.call.collective, Collective::NeighborAllgather | Collective::NeighborAllgatherv) {
        allgather(b, job, neighbors);
    } else {
        alltoall(b, job, neighbors);
    }
}

/// Parallel edges carry the same bytes, so only the first needs a message.
fn allgather(b: &mut Builder, job: &Job, neighbors: &Neighbors) {
    let (own, received) = (job.call.send_bytes, job.received());
    let (mut targets, mut sources) = (edges(&neighbors.destinations), edges(&neighbors.sources));
    targets.sort_unstable_by_key(|&(_, rank)| rank);
    targets.dedup_by_key(|&mut (_, rank)| rank);
    targets.retain(|&(_, rank)| rank != job.rank);
    sources.sort_unstable_by_key(|&(block, rank)| (rank, block));
    let sizes = sources.iter().map(|&(block, _)| received.size(block)).chain([own]);
    b.pieces(sizes, job.model.piece(), |b, window| {
        let into = |block| RECEIVE.at(received.offset(block) + window.offset);
        let bytes = |block| window.of(received.size(block));
        let others = || sources.chunk_by(|a, b| a.1 == b.1).filter(|parallel| parallel[0].1 != job.rank);
        b.publish(targets.iter().map(|&(_, rank)| rank), SEND.at(window.offset), window.of(own));
        for &(block, _) in sources.iter().filter(|&&(_, rank)| rank == job.rank) {
            b.copy(SEND.at(window.offset), into(block), bytes(block).min(window.of(own)));
        }
        for (block, rank) in others().map(|parallel| parallel[0]) {
            b.receive(rank, into(block), bytes(block));
        }
        b.wait();
        for parallel in others() {
            let first = parallel[0].0;
            for &(block, _) in &parallel[1..] {
                b.copy(into(first), into(block), bytes(block).min(bytes(first)));
            }
        }
    });
}

fn alltoall(b: &mut Builder, job: &Job, neighbors: &Neighbors) {
    let (sent, received) = (job.sent(), job.received());
    let (mut targets, sources) = (edges(&neighbors.destinations), edges(&neighbors.sources));
    if neighbors.cartesian {
        // What goes up arrives from below, which is the receiver's first block of the pair.
        targets.sort_unstable_by_key(|&(block, _)| block ^ 1);
    }
    let is_loop = |edge: &&Edge| edge.1 == job.rank;
    for &(block, rank) in targets.iter().filter(|edge| !is_loop(edge)) {
        b.send(rank, SEND.at(sent.offset(block)), sent.size(block));
    }
    for (&(from, _), &(into, _)) in targets.iter().filter(is_loop).zip(sources.iter().filter(is_loop)) {
        b.copy(SEND.at(sent.offset(from)), RECEIVE.at(received.offset(into)), sent.size(from).min(received.size(into)));
    }
    for &(block, rank) in sources.iter().filter(|edge| !is_loop(edge)) {
        b.receive(rank, RECEIVE.at(received.offset(block)), received.size(block));
    }
}
