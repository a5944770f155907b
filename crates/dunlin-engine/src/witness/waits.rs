//! What a rank waits for, read from its requests and queues.

use super::Idle;
use crate::access::Awaited;
use crate::matching::{ANY, Key};
use crate::protocol::{Class, comm_of};
use crate::request::{Owner, Work};
use crate::{CommId, Engine, Mpi, Peer, RequestId};
use dunlin_job::diagnosis::{Comm, Member, Message, Testimony, Wait};

/// The most waits that are told of, and the most peers of one collective.
const TOLD: usize = 4;
const PEERS: usize = 256;
/// The most unexpected messages that are searched for a near miss.
const SEARCHED: usize = 10_000;

/// What a wait is for, where no request shows it.
#[derive(Clone, Copy)]
pub enum Subject {
    Message(Key),
    /// Reads as `for {what} rank 3 on COMM`, or without a rank as `for {what} on COMM`.
    Other {
        what: &'static str,
        comm: CommId,
        rank: Option<u32>,
    },
}

impl Mpi {
    /// Like [`Self::wait_until`]. Reports of the wait name `subject`.
    #[inline(always)]
    pub(crate) fn wait_about(&mut self, subject: Subject, done: impl FnMut(&mut Engine) -> bool) {
        self.witness.subject = Some(subject);
        self.wait_until(done);
        self.witness.subject = None;
    }
}

impl Engine {
    /// Names a communicator alike on all its ranks.
    pub(crate) fn describe_comm(&self, id: CommId) -> Comm {
        let Some(comm) = self.comms.get(id.0) else {
            return Comm { id: (self.me().0, id.0), title: "a communicator that has been freed".into() };
        };
        let (first, context) = comm.roster.local.address(0).min(comm.targets.address(0));
        let (number, ranks) = (CommId(context).index(), comm.roster.team.size + comm.roster.team.remote_size);
        let name = Some(&*comm.name).filter(|name| !name.is_empty());
        let title = name.map_or_else(|| format!("communicator {number} (size {ranks})"), String::from);
        Comm { id: (first.0, context), title }
    }

    fn member(&self, comm: CommId, rank: u32) -> Member {
        let peer = self.comms.get(comm.0).and_then(|comm| Some(comm.targets.group.peer(comm.target(rank as i32)?)));
        Member { rank, world: peer.map(|peer| peer.0).filter(|&peer| peer < self.job.size()) }
    }

    /// A message of the program's, or a pattern, on this rank.
    pub(crate) fn describe_incoming(&self, key: Key) -> Message {
        let comm = comm_of(key.channel);
        let peer = (key.source != ANY).then(|| self.member(comm, key.source as u32));
        Message { comm: self.describe_comm(comm), peer, tag: (key.tag != ANY).then_some(key.tag) }
    }

    fn describe_outgoing(&self, comm: CommId, to: Peer, tag: i32) -> Message {
        let peer = self.comms[comm].targets.group.rank_of(to).map(|rank| self.member(comm, rank));
        Message { comm: self.describe_comm(comm), peer, tag: Some(tag) }
    }

    fn describe_subject(&self, subject: Subject) -> Wait {
        match subject {
            Subject::Message(pattern) => Wait::Receive(self.describe_incoming(pattern)),
            Subject::Other { what, comm, rank } => Wait::Other {
                what: what.into(),
                comm: self.describe_comm(comm),
                peer: rank.map(|rank| self.member(comm, rank)),
            },
        }
    }

    /// Tells whether some thread may wait for a request.
    fn is_awaited(&self, idle: Idle) -> impl Fn(RequestId) -> bool {
        let awaited: Vec<_> = self.waiters.awaited().collect();
        let is_unknown = self.witness.subject.is_none() && awaited.contains(&Awaited::AnyEvent);
        let takes_all = is_unknown || matches!(idle, Idle::Testing);
        move |id| {
            let parent = |&id: &RequestId| {
                if let Owner::Parent(up) | Owner::Task(up) = self.requests[id].owner { Some(up) } else { None }
            };
            let is_named = |id| awaited.iter().any(|it| matches!(*it, Awaited::Parts(named, _) if named == id));
            takes_all || std::iter::successors(Some(id), parent).any(is_named)
        }
    }

    /// The unfinished transfers that some thread may wait for: each one's request and key, and its peer if it sends.
    fn awaited_transfers(&self, idle: Idle) -> impl Iterator<Item = (RequestId, Key, Option<Peer>)> {
        let is_awaited = self.is_awaited(idle);
        let transfers = self.requests.iter().filter_map(|(id, request)| match request.work {
            Work::Posted(node) => Some((RequestId(id), self.posted.pattern(node), None)),
            Work::Send(sending) if request.pending > 0 => Some((RequestId(id), request.key, Some(sending.peer()))),
            _ => None,
        });
        transfers.filter(move |transfer| is_awaited(transfer.0))
    }

    fn describe_step(&self, id: RequestId, key: Key) -> Wait {
        let request = &self.requests[id];
        Wait::Collective {
            comm: self.describe_comm(request.comm),
            tag: key.tag,
            title: self.collective_title(request.comm, key.tag),
            terms: self.stamp_of(request.owner).terms(),
            peers: Vec::new(),
        }
    }

    /// The first few waits, and how many others there are.
    fn waits(&self, idle: Idle) -> (Vec<Wait>, usize) {
        let missed = self.witness.missed.filter(|_| matches!(idle, Idle::Testing)).map(Subject::Message);
        let is_awaited = self.is_awaited(idle);
        let partitions = self.lacking_partitions().filter(|it| is_awaited(it.0)).map(|it| it.1);
        let subjects: Vec<_> = self.witness.subject.or(missed).into_iter().chain(partitions).collect();
        let mut waits: Vec<_> = subjects.iter().take(TOLD).map(|&it| self.describe_subject(it)).collect();
        // The place among the waits of each collective, by its tracker.
        let (mut places, mut count) = (hashbrown::HashMap::new(), subjects.len());
        for (id, key, to) in self.awaited_transfers(idle) {
            let request = &self.requests[id];
            let tracker = match (request.owner, Class::of(key.channel)) {
                (Owner::Parent(tracker), Class::Collective) => Some(tracker),
                _ => None,
            };
            let place = tracker.map_or(count, |tracker| *places.entry(tracker).or_insert(count));
            count += usize::from(place == count);
            if place == waits.len() && place < TOLD {
                waits.push(match (tracker, to) {
                    (Some(_), _) => self.describe_step(id, key),
                    (None, Some(to)) => Wait::Send(self.describe_outgoing(request.comm, to, key.tag)),
                    (None, None) => Wait::Receive(self.describe_incoming(key)),
                });
            }
            if let Some(Wait::Collective { peers, .. }) = waits.get_mut(place) {
                let peer = to.map_or(key.source as u32, |to| to.0);
                peers.extend((peers.len() < PEERS && peer < self.job.size()).then_some(peer));
            }
        }
        let more = count - waits.len();
        (waits, more)
    }

    /// The envelopes of the program's messages that no receive has taken.
    pub(crate) fn unreceived(&self) -> impl Iterator<Item = Key> {
        let lists = self.comms.iter().map(|(_, comm)| &comm.lists[Class::Program as usize].unexpected);
        lists.flat_map(|list| self.unexpected.oldest_first(list)).map(|(key, _)| key)
    }

    pub(super) fn testimony(&self, idle: Idle) -> Testimony {
        let (waits, more_waits) = self.waits(idle);
        let distance = |message: &Message| {
            let wanted = waits.iter().filter_map(|wait| if let Wait::Receive(it) = wait { Some(it) } else { None });
            wanted.map(|wanted| message.distance(wanted)).min()
        };
        let unreceived = self.unreceived().take(SEARCHED).map(|key| self.describe_incoming(key)).min_by_key(distance);
        let waited = if let Idle::Waiting { since, .. } = idle { Some(since.elapsed()) } else { None };
        Testimony {
            standstill: self.standstill().filter(|_| waited.is_some()),
            waited,
            waits,
            more_waits,
            other_threads: self.waiters.awaited().count() - usize::from(waited.is_some()),
            unreceived,
            disagreement: self.known_disagreement().map(|error| error.to_string()),
            is_checked: self.checker.is_some(),
        }
    }
}
