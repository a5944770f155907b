//! Tells a profile's recorder what the open call does. Without a profile, each `trace_` function is one branch.

use crate::collective::Venue;
use crate::comm::Roster;
use crate::matching::Key;
use crate::protocol::{Class, Route, comm_of};
use crate::request::Owner;
use crate::{Engine, Peer, RequestId, Result, error};
use dunlin_job::Job;
use dunlin_trace::Clock;
use dunlin_trace::format::Kind;
use dunlin_trace::record::{self, Envelope, Gathering, Recorder};
use hashbrown::HashTable;

/// How many streams are counted. Later ones get the same id for each event, which suits a tag that is used once.
const MOST_STREAMS: usize = 57_344;

/// Gives a message or a collective an id that is the same on all its ranks, with no byte more on the wire: MPI keeps
/// each stream of them in order, so each rank counts.
pub struct Tracer {
    clock: Clock,
    job: u64,
    /// A stream's hash, and how many events have left and come.
    streams: HashTable<(u64, [u32; 2])>,
    /// By request, what to tell the call that ends it.
    notes: Vec<Option<Note>>,
}

#[derive(Clone, Copy)]
enum Note {
    /// With the time of the match.
    Matched(Envelope, u64),
    Joined(Gathering),
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn word(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Whether the open call's messages are the program's, rather than a means to something else.
#[inline(always)]
fn shows_messages(recorder: &Recorder) -> bool {
    !recorder.is(Kind::Window) && !recorder.is(Kind::File)
}

impl Tracer {
    /// Starts the recording, if the launcher wants one.
    pub fn if_profiled(job: &Job) -> Result<Option<Box<Tracer>>> {
        let clock = job.recording().and_then(|file| file.map(record::start).transpose());
        let clock = clock.map_err(|cause| error!(Other, "cannot record the profile: {cause}"))?;
        Ok(clock.map(|clock| Box::new(Tracer { clock, job: job.id(), streams: HashTable::new(), notes: Vec::new() })))
    }

    #[inline(always)]
    fn next_id(&mut self, stream: u64, incoming: bool) -> u64 {
        let count = match self.streams.find_mut(stream, |known| known.0 == stream) {
            Some((_, counts)) => {
                counts[usize::from(incoming)] = counts[usize::from(incoming)].wrapping_add(1);
                counts[usize::from(incoming)]
            }
            None => self.open_stream(stream, incoming),
        };
        mix(stream, count.into())
    }

    #[cold]
    fn open_stream(&mut self, stream: u64, incoming: bool) -> u32 {
        if self.streams.len() < MOST_STREAMS {
            self.streams.insert_unique(stream, (stream, [!incoming, incoming].map(u32::from)), |known| known.0);
        }
        1
    }

    #[inline(always)]
    fn message_id(&mut self, from: Peer, to: Peer, key: Key, incoming: bool) -> u64 {
        self.next_id(mix(mix(self.job, word(from.0, to.0)), word(key.channel, key.tag as u32)), incoming)
    }

    #[inline(always)]
    fn note(&mut self, id: RequestId, note: Note) {
        if self.notes.len() <= id.index() {
            self.notes.resize(id.index() + 1, None);
        }
        self.notes[id.index()] = Some(note);
    }
}

/// Defines methods whose bodies run out of line, and only under a profile.
macro_rules! when_profiled {
    ($($(#[$doc:meta])* $visibility:vis fn $name:ident($engine:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {
        impl Engine {$(
            $(#[$doc])*
            #[inline(always)]
            $visibility fn $name(&mut self $(, $argument: $type)*) {
                #[cold]
                #[inline(never)]
                fn tell($engine: &mut Engine $(, $argument: $type)*) -> Option<()> $body
                if self.tracer.is_some() {
                    tell(self $(, $argument)*);
                }
            }
        )*}
    };
}

when_profiled! {
    pub(crate) fn trace_send(engine, peer: Peer, channel: u32, tag: i32, bytes: usize) {
        (Class::of(channel) == Class::Program).then_some(())?;
        let (me, key) = (engine.me(), Key { channel, source: 0, tag });
        let envelope = Envelope { id: engine.tracer.as_mut()?.message_id(me, peer, key, false), peer: peer.0, far: false, tag };
        record::note(|recorder| shows_messages(recorder).then(|| recorder.sent(envelope, bytes as u64)))?
    }

    /// The open call has taken a message without a request.
    pub(crate) fn trace_receive(engine, channel: u32, source: i32, tag: i32, bytes: usize) {
        let envelope = engine.incoming(Key { channel, source, tag })?;
        record::note(|recorder| shows_messages(recorder).then(|| recorder.received(envelope, bytes as u64, None)))?
    }

    /// The open call has found a message, and left it.
    pub(crate) fn trace_probe(engine, key: Key) {
        let peer = engine.sender(key)?;
        record::note(|recorder| recorder.awaited(peer.0, engine.transport.is_remote(peer), None))
    }

    /// A receive has got its key.
    pub(crate) fn trace_match(engine, id: RequestId) {
        let (envelope, tracer) = (engine.incoming(engine.requests[id].key)?, engine.tracer.as_mut()?);
        tracer.note(id, Note::Matched(envelope, tracer.clock.now()));
        None
    }

    /// A request is about to go.
    pub(crate) fn trace_end(engine, id: RequestId) {
        let (note, request) = (engine.tracer.as_mut()?.notes.get_mut(id.index())?.take()?, &engine.requests[id]);
        (request.owner == Owner::Caller).then_some(())?;
        record::note(|recorder| match note {
            Note::Matched(envelope, time) if shows_messages(recorder) => {
                recorder.received(envelope, request.total as u64, Some(time))
            }
            Note::Matched(..) => {}
            Note::Joined(gathering) => recorder.rejoin(gathering),
        })
    }

    /// The larger of this rank's buffers in the collective that is starting.
    pub(crate) fn trace_collective_size(_engine, bytes: usize) {
        let is_programs = |recorder: &Recorder| recorder.is(Kind::Collective) || recorder.is(Kind::Message);
        record::note(|recorder| (bytes > 0 && is_programs(recorder)).then(|| recorder.moved(Kind::Collective, bytes as u64)))?
    }

    pub(crate) fn trace_collective(engine, roster: &Roster, series: i32) {
        let tracer = engine.tracer.as_mut()?;
        let id = tracer.next_id(mix(mix(tracer.job, roster.identity()), series as u64), false);
        record::note(|recorder| recorder.join(id, roster.team.size + roster.team.remote_size))
    }

    /// The collective that has just started goes on as this request.
    pub(crate) fn trace_nonblocking(engine, id: RequestId) {
        engine.tracer.as_mut()?.note(id, Note::Joined(record::note(Recorder::leave)??));
        None
    }
}

/// The open call moves bytes to or from `peer`'s window. Its callers look for a tracer themselves, while they hold a window.
#[cold]
#[inline(never)]
pub fn trace_one_sided(peer: Peer, bytes: usize) {
    record::note(|recorder| recorder.transferred(Kind::Window, peer.0, bytes as u64));
}

impl Engine {
    #[inline(always)]
    pub(crate) fn trace_sent(&mut self, Route { peer, key }: Route, bytes: usize) {
        self.trace_send(peer, key.channel, key.tag, bytes);
    }

    #[inline(always)]
    pub(crate) fn trace_received(&mut self, key: Key, bytes: usize) {
        self.trace_receive(key.channel, key.source, key.tag, bytes);
    }

    #[inline(always)]
    pub(crate) fn trace_venue(&mut self, venue: &Venue) {
        self.trace_collective(&venue.roster, venue.series());
    }

    /// Who sent a message of the program's.
    #[inline(always)]
    fn sender(&self, key: Key) -> Option<Peer> {
        let comm = self.comms.get(comm_of(key.channel).0).filter(|_| Class::of(key.channel) == Class::Program)?;
        Some(comm.targets.group.peer(comm.target(key.source)?))
    }

    #[inline(always)]
    fn incoming(&mut self, key: Key) -> Option<Envelope> {
        let (peer, me) = (self.sender(key)?, self.me());
        let id = self.tracer.as_mut()?.message_id(peer, me, key, true);
        Some(Envelope { id, peer: peer.0, far: self.transport.is_remote(peer), tag: key.tag })
    }
}

impl Roster {
    /// The same for all members, and for no other roster that exists at the time.
    fn identity(&self) -> u64 {
        *self.identity.get_or_init(|| {
            let addresses = self.local.addresses().chain(self.remote.iter().flat_map(|remote| remote.addresses()));
            addresses.map(|(peer, context)| mix(1 << 63, word(peer.0, context))).fold(0, u64::wrapping_add)
        })
    }
}
