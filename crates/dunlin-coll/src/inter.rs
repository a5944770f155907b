//! Collectives on an intercommunicator. A group knows little of the other's sizes, so each has one algorithm: blocks
//! go directly, and signals, broadcasts and reductions pass through each group's first rank.

use crate::builder::{Builder, RECEIVE, SEND};
use crate::job::Job;
use crate::shape::{Links, Radix};
use crate::{Collective, Place, Root, barrier, bcast, gather, reduce, reduce_scatter};

pub(crate) fn build(b: &mut Builder, job: &Job) {
    use Collective::*;
    let (remote_first, bytes) = (job.size, job.model.bytes);
    let is_root = job.call.root == Root::Member(job.team.rank);
    let links = || Links::two_level(job.nodes, job.rank, 0, bcast::EIGHT, bcast::EIGHT);
    // Not `pipeline_piece`, which depends on crowding: the groups may belong to different jobs.
    let piece = job.model.piece();
    match job.call.collective {
        Bcast | Reduce | Gather | Gatherv | Scatter | Scatterv if job.call.root == Root::None => {}
        Barrier => barrier::tree::around(b, &links(), |b| {
            b.signal([remote_first]);
            b.await_signals([remote_first]);
        }),
        Bcast if is_root => {
            b.segments(bytes, piece, |b, offset, bytes| b.send(remote_first, RECEIVE.at(offset), bytes))
        }
        Bcast => {
            let mut links = links();
            links.parent.get_or_insert(job.root);
            b.segments(bytes, piece, |b, offset, bytes| bcast::tree::pass_down(b, &links, RECEIVE.at(offset), bytes));
        }
        Gather | Gatherv | Scatter | Scatterv => gather::direct::across(b, job),
        Allgather | Allgatherv => allgather(b, job),
        Alltoall | Alltoallv => alltoall(b, job),
        Reduce if is_root => {
            b.segments(bytes, piece, |b, offset, bytes| b.receive(remote_first, RECEIVE.at(offset), bytes))
        }
        Reduce => b.segments(bytes, piece, |b, offset, bytes| {
            reduce_and_send(b, job, job.root, offset, bytes);
        }),
        Allreduce => {
            let links = links();
            b.segments(bytes, piece, |b, offset, bytes| {
                swap_results(b, job, offset, RECEIVE.at(offset), bytes);
                bcast::tree::pass_down(b, &links, RECEIVE.at(offset), bytes);
            });
        }
        ReduceScatterBlock | ReduceScatter => {
            reduce_scatter::tree::scatter_segments(b, job, piece, |b, offset, bytes| {
                let result = b.scratch(if job.rank == 0 { bytes } else { 0 });
                swap_results(b, job, offset, result, bytes);
                result
            })
        }
        // The standard does not define these between groups.
        Scan | Exscan | NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv => {}
    }
}

/// Reduces a segment over the local group, whose first rank sends the result `to` a remote one.
fn reduce_and_send(b: &mut Builder, job: &Job, to: usize, offset: usize, bytes: usize) {
    let route = reduce::tree::Route { group: &job.everyone(), root: 0, radix: Radix::FOUR };
    if let Some(result) = route.run(b, job.nodes.tree(), SEND.at(offset), None, bytes) {
        b.send(to, result, bytes);
    }
}

/// Leaves the remote group's reduction of a segment at the first rank's `into`.
fn swap_results(b: &mut Builder, job: &Job, offset: usize, into: Place, bytes: usize) {
    reduce_and_send(b, job, job.size, offset, bytes);
    if job.rank == 0 {
        b.receive(job.size, into, bytes);
        b.wait();
    }
}

/// The remote group's blocks and ranks, from a different start on each rank.
fn remote(job: &Job) -> impl Iterator<Item = (usize, usize)> + Clone {
    let count = job.team.remote_size as usize;
    (0..count).map(move |i| (i + job.rank) % count).map(|block| (block, job.size + block))
}

fn allgather(b: &mut Builder, job: &Job) {
    let (own, received) = (job.call.send_bytes, job.received());
    let sizes = remote(job).map(|(block, _)| received.size(block)).chain([own]);
    b.pieces(sizes, job.model.piece(), |b, window| {
        b.publish(remote(job).map(|(_, rank)| rank), SEND.at(window.offset), window.of(own));
        for (block, rank) in remote(job) {
            b.receive(rank, RECEIVE.at(received.offset(block) + window.offset), window.of(received.size(block)));
        }
    });
}

fn alltoall(b: &mut Builder, job: &Job) {
    let (sent, received) = (job.sent(), job.received());
    remote(job).for_each(|(block, rank)| b.send(rank, SEND.at(sent.offset(block)), sent.size(block)));
    remote(job).for_each(|(block, rank)| b.receive(rank, RECEIVE.at(received.offset(block)), received.size(block)));
}
