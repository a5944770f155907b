//! Puts all accounts on one clock that starts with the job.
//!
//! The launchers compared clocks over their logins, which is good to some tens of microseconds. The job's own
//! traffic is quicker, and narrows that: nothing arrives before it was sent.

use std::collections::BTreeMap;

use dunlin_trace::account::{Account, Conversion};

use super::events;

const PASSES: usize = 8;

/// No rank leaves these before all have entered.
const SYNCHRONIZING: [&str; 4] = ["barrier", "allreduce", "all_reduce", "finalize"];

pub fn align(accounts: &mut [Account]) {
    let shifts = shifts(accounts);
    let start = accounts.iter().map(|account| account.started as i64 + shifts[&account.node]).min().unwrap_or(0);
    accounts.iter_mut().for_each(|account| account.convert(Conversion::shift(shifts[&account.node] - start)));
}

/// By the nodes of a cause and of its effect, the least time between them as their clocks have it.
fn delays(accounts: &[Account]) -> BTreeMap<(u32, u32), i64> {
    let mut delays = BTreeMap::new();
    let mut note = |(cause, before): (usize, u64), (effect, after): (usize, u64)| {
        let (nodes, delay) = ((accounts[cause].node, accounts[effect].node), after as i64 - before as i64);
        if nodes.0 != nodes.1 {
            delays.entry(nodes).and_modify(|least: &mut i64| *least = delay.min(*least)).or_insert(delay);
        }
    };
    for [(sender, sent), (receiver, received)] in events::messages(accounts) {
        note((sender, sent.time), (receiver, received.time));
    }
    events::for_each_collective(accounts, |members| {
        let (last, latest) = members[members.len() - 1];
        let call = accounts[last].sites[latest.site as usize].call.to_ascii_lowercase();
        if SYNCHRONIZING.contains(&call.trim_start_matches("mpi_")) {
            for &(member, meeting) in members {
                note((last, latest.entered), (member, meeting.end));
                note((member, meeting.entered), (last, latest.end));
            }
        }
    });
    delays
}

/// What to add to each node's times: the middle of the range that its error and the delays allow.
fn shifts(accounts: &[Account]) -> BTreeMap<u32, i64> {
    let errors: BTreeMap<_, _> = accounts.iter().map(|account| (account.node, account.clock_error as i64)).collect();
    let mut shifts: BTreeMap<_, _> = errors.keys().take(1).map(|&first| (first, 0)).collect();
    if errors.len() > 1 {
        let outgoing = delays(accounts);
        let incoming: BTreeMap<_, _> = outgoing.iter().map(|(&(from, to), &delay)| ((to, from), delay)).collect();
        let first_error = errors.values().next().copied().unwrap_or(0);
        // The first pass places each node by those before it.
        for (&node, &error) in (0..PASSES).flat_map(|_| errors.iter().skip(1)) {
            let bounds = |delays: &BTreeMap<(u32, u32), i64>, sign: i64| {
                let known = delays.range((node, 0)..=(node, u32::MAX));
                let bounds = known.filter_map(|(&(_, other), delay)| Some(sign * shifts.get(&other)? + delay));
                sign * bounds.fold(error + first_error, i64::min)
            };
            let shift = bounds(&incoming, -1).midpoint(bounds(&outgoing, 1));
            shifts.insert(node, shift.clamp(-error - first_error, error + first_error));
        }
    }
    shifts
}
