//! Schedules that have been planned before.

use super::reduction::separate_reductions;
use super::{CollectiveCall, Reduction};
use crate::comm::Roster;
use dunlin_coll::{Blocks, Call, Figures, Root, Schedule, Team, Tuning};
use hashbrown::HashTable;
use std::rc::Rc;

/// The steps and block sizes that may be kept, at about 64 bytes each. Past that the cache starts afresh.
const CAPACITY: usize = 16_384;

struct Planned {
    hash: u64,
    call: Call,
    user_op: bool,
    spans_jobs: bool,
    team: Team,
    send: Box<[usize]>,
    receive: Box<[usize]>,
    schedule: Rc<Schedule>,
}

pub struct Cache {
    tuning: Tuning,
    /// Jobs may differ in their settings and networks, but must plan alike.
    between_jobs: Tuning,
    planned: HashTable<Planned>,
    weight: usize,
}

#[inline(always)]
fn hash(roster: &Roster, call: &Call, blocks: Blocks<'_>) -> u64 {
    let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let root = if let Root::Member(root) = call.root { root } else { 0 };
    let kind = u64::from(root) << 40 | (call.collective as u64) << 32 | call.unit as u64;
    let sizes = (call.send_bytes | call.receive_bytes) as u64;
    let hash = mix(roster.team_hash ^ kind, sizes);
    blocks.send.iter().chain(blocks.receive).fold(hash, |hash, &size| mix(hash, size as u64)).rotate_left(26)
}

impl Cache {
    pub fn new(tuning: Tuning) -> Self {
        let mut between_jobs = Tuning::default();
        between_jobs.figures = Figures::tcp();
        Self { tuning, between_jobs, planned: HashTable::new(), weight: 0 }
    }

    pub fn schedule(&mut self, roster: &Roster, call: &CollectiveCall) -> Rc<Schedule> {
        let (user_op, (call, blocks)) = (matches!(call.reduction, Some(Reduction::User(_))), call.describe());
        self.find(roster, call, blocks, user_op)
    }

    #[inline]
    pub fn find(&mut self, roster: &Roster, call: Call, blocks: Blocks<'_>, user_op: bool) -> Rc<Schedule> {
        let hash = hash(roster, &call, blocks);
        let found = self.planned.find(hash, |planned| {
            (planned.hash, planned.call, planned.user_op, planned.spans_jobs)
                == (hash, call, user_op, roster.spans_jobs())
                && planned.team == roster.team
                && planned.send.iter().eq(blocks.send)
                && planned.receive.iter().eq(blocks.receive)
        });
        match found {
            Some(planned) => planned.schedule.clone(),
            None => self.plan(hash, roster, call, blocks, user_op),
        }
    }

    #[inline(never)]
    fn plan(&mut self, hash: u64, roster: &Roster, call: Call, blocks: Blocks<'_>, user_op: bool) -> Rc<Schedule> {
        let (team, spans_jobs) = (&roster.team, roster.spans_jobs());
        let tuning = if spans_jobs { &self.between_jobs } else { &self.tuning };
        let mut schedule = dunlin_coll::plan(team, &call, blocks, tuning);
        if user_op {
            separate_reductions(&mut schedule);
        }
        let steps: usize = schedule.phases.iter().map(|phase| phase.steps.len()).sum();
        let weight = 4 + steps + (team.size as usize + blocks.send.len() + blocks.receive.len()) / 8;
        if self.weight + weight > CAPACITY.max(16 * weight) {
            self.planned.clear();
            self.weight = 0;
        }
        self.weight += weight;
        let (schedule, send, receive) = (Rc::new(schedule), blocks.send.into(), blocks.receive.into());
        let planned =
            Planned { hash, call, user_op, spans_jobs, team: team.clone(), send, receive, schedule: schedule.clone() };
        self.planned.insert_unique(hash, planned, |planned| planned.hash);
        schedule
    }
}
