//! Runs schedules on symbolic bytes under the strictest reading of their rules: every send is a rendezvous, and a rank
//! stops at each receive until its message has been sent. Ranks wait only for named peers, so one order of running
//! them stands for all.

use super::expect::{self, Buffers};
use super::memory::{Byte, Memory, Terms, Use};
use super::{Case, Cursor, Mail, TooLarge, readers};
use crate::{Collective, Place, Schedule, Side, Step, Tuning};
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error("rank {rank}: {step:?}: {problem}")]
    Step { rank: usize, step: Step, problem: String },
    #[error("deadlock: rank {rank} stays at {step:?}")]
    Deadlock { rank: usize, step: Step },
    #[error("rank {rank}: byte {offset} of the result is wrong")]
    WrongResult { rank: usize, offset: usize },
    #[error("rank {rank} can leave the barrier before all have arrived")]
    LeavesEarly { rank: usize },
}

struct Message {
    data: Vec<Byte>,
    /// In a barrier, a bit for each rank that the sender knows to have arrived.
    arrived: Vec<u64>,
}

struct Rank<'a> {
    cursor: Cursor<'a>,
    memory: Memory,
    unmatched_sends: usize,
    round_has_receive: bool,
    arrived: Vec<u64>,
    /// What this round's receives will have told it.
    arriving: Vec<u64>,
}

struct Run<'a> {
    case: &'a Case,
    ranks: Vec<Rank<'a>>,
    terms: Terms,
    mail: Mail<Rc<Message>>,
    runnable: Vec<usize>,
}

/// Proves that the schedules for `case` give the standard's result, combined in the fixed tree; that no step reads
/// undefined bytes or races with a transfer; that lengths match; and that there is no deadlock.
pub fn check(case: &Case, tuning: &Tuning) -> Result<(), Fault> {
    check_schedules(case, &case.schedules(tuning)?)
}

/// The same for any schedules, one for each rank.
pub fn check_schedules(case: &Case, schedules: &[Schedule]) -> Result<(), Fault> {
    let (count, is_barrier) = (case.ranks(), case.collective == Collective::Barrier);
    let mut terms = Terms::new(count);
    let (mut ranks, mut results) = (Vec::new(), Vec::new());
    for (Buffers { send, receive, result }, schedule) in expect::buffers(case, &mut terms).into_iter().zip(schedules) {
        let words = if is_barrier { count.div_ceil(64) } else { 0 };
        let arrived: Vec<_> =
            (0..words).map(|word| u64::from(word == ranks.len() / 64) << (ranks.len() % 64)).collect();
        let (cursor, memory) = (Cursor::new(schedule), Memory::new(send, receive, schedule.scratch));
        ranks.push(Rank {
            cursor,
            memory,
            unmatched_sends: 0,
            round_has_receive: false,
            arriving: arrived.clone(),
            arrived,
        });
        results.push(result);
    }
    let mut run = Run { case, ranks, terms, mail: Mail::new(count), runnable: (0..count).collect() };
    while let Some(rank) = run.runnable.pop() {
        while let Some(step) = run.ranks[rank].cursor.current() {
            if !run.take(rank, step).map_err(|problem| Fault::Step { rank, step: step.clone(), problem })? {
                break;
            }
            run.ranks[rank].cursor.advance();
        }
    }
    if let Some((rank, step)) =
        run.ranks.iter().enumerate().find_map(|(rank, state)| Some((rank, state.cursor.current()?)))
    {
        return Err(Fault::Deadlock { rank, step: step.clone() });
    }
    for (rank, (state, result)) in run.ranks.iter().zip(results).enumerate() {
        if let Some(offset) = state.memory.receive_area().iter().zip(result).position(|(&got, wanted)| got != wanted) {
            return Err(Fault::WrongResult { rank, offset });
        }
        if is_barrier && case.peers(rank).any(|peer| state.arrived[peer / 64] >> (peer % 64) & 1 == 0) {
            return Err(Fault::LeavesEarly { rank });
        }
    }
    Ok(())
}

fn overlaps(a: Place, b: Place, bytes: usize) -> bool {
    a.area == b.area && a.offset.abs_diff(b.offset) < bytes
}

fn ensure(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.into()) }
}

impl Run<'_> {
    /// Takes a step, or returns false if the rank has to wait.
    fn take(&mut self, rank: usize, step: &Step) -> Result<bool, String> {
        let (case, state) = (self.case, &mut self.ranks[rank]);
        let cursor = state.cursor;
        let at = |place| cursor.resolve(place);
        let apart = |operand, into, bytes| {
            ensure(at(operand) == at(into) || !overlaps(at(operand), at(into), bytes), "an operand overlaps the result")
        };
        match *step {
            Step::Send { from, bytes, .. } | Step::Publish { from, bytes, .. } => {
                ensure(!state.round_has_receive, "it follows a receive in its round")?;
                ensure(bytes > 0 || case.collective == Collective::Barrier, "it is empty")?;
                let message =
                    Rc::new(Message { data: state.memory.read(at(from), bytes)?, arrived: state.arrived.clone() });
                state.memory.claim(at(from), bytes, Use::Read);
                for &member in readers(step) {
                    let to = case.rank_of(rank, member);
                    ensure(to != rank && (member as usize) < case.ranks(), "it goes to no other rank")?;
                    self.mail.post(rank, to, message.clone());
                    self.runnable.push(to);
                    state.unmatched_sends += 1;
                }
            }
            Step::Receive { from, into, bytes } | Step::ReceiveReduce { from, into, bytes, .. } => {
                let from = case.rank_of(rank, from);
                let Some(message) = self.mail.take_if(from, rank, |_| true) else { return Ok(false) };
                ensure(message.data.len() == bytes, "the message has another length")?;
                if let Step::ReceiveReduce { incoming, with, .. } = *step {
                    apart(with, into, bytes)?;
                    let own = state.memory.read(at(with), bytes)?;
                    let (left, right) =
                        if incoming == Side::Left { (&message.data, &own) } else { (&own, &message.data) };
                    state.memory.write(at(into), &self.terms.reduce(left, right, case.unit)?)?;
                    state.memory.claim(at(with), bytes, Use::Read);
                } else {
                    state.memory.write(at(into), &message.data)?;
                }
                state.memory.claim(at(into), bytes, Use::Written);
                state.round_has_receive = true;
                state.arriving.iter_mut().zip(&message.arrived).for_each(|(known, told)| *known |= told);
                self.ranks[from].unmatched_sends -= 1;
                self.runnable.extend((self.ranks[from].unmatched_sends == 0).then_some(from));
            }
            Step::Copy { from, into, bytes } => {
                ensure(!overlaps(at(from), at(into), bytes), "it overlaps itself")?;
                let data = state.memory.read(at(from), bytes)?;
                state.memory.write(at(into), &data)?;
            }
            Step::Reduce { left, right, into, bytes } => {
                apart(left, into, bytes).and(apart(right, into, bytes))?;
                let (left, right) = (state.memory.read(at(left), bytes)?, state.memory.read(at(right), bytes)?);
                state.memory.write(at(into), &self.terms.reduce(&left, &right, case.unit)?)?;
            }
            Step::Wait if state.unmatched_sends > 0 => return Ok(false),
            Step::Wait => {
                state.memory.end_round();
                state.round_has_receive = false;
                state.arrived.clone_from(&state.arriving);
            }
        }
        Ok(true)
    }
}
