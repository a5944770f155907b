//! The exchange between owners and aggregators. A round covers one window of each aggregator.
//!
//! A rank announces the next round before it uses the disk for this one, so that others assemble their windows
//! meanwhile. Rounds that nobody has bytes in are skipped.

use super::Meeting;
use super::coverage::Coverage;
use crate::Direction::{Read, Write};
use crate::file::Storage;
use crate::independent::Stretch;
use crate::scratch::Scratch;
use crate::team::{Topic, buffer_of, finish, vital};
use bytemuck::{Pod, Zeroable};
use dunlin_data::{Buffer, Segment};
use dunlin_engine::{Collective, RequestId, Result, RootArg, error};
use std::ops::Range;

/// What an owner tells each rank in a round.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Notice {
    segments: usize,
    bytes: usize,
    /// The owner's first byte after this round.
    next: u64,
}

const NO_MORE: u64 = u64::MAX;

/// One owner's bytes in one window.
struct Share {
    /// The rank on the other side.
    rank: usize,
    /// From the start of the window.
    segments: Vec<Segment>,
    /// Their packed form, unless the owner's memory has that.
    packed: Scratch,
    bytes: usize,
    /// The first view byte, on the owner's side.
    first: usize,
}

struct Round {
    /// The first byte of the first window.
    start: u64,
    told: Vec<Notice>,
    heard: Vec<Notice>,
    notices: RequestId,
    /// This rank's bytes in each window. Those in its own take no message.
    outgoing: Vec<Share>,
    /// Others' bytes in this rank's window.
    incoming: Vec<Share>,
    requests: Vec<RequestId>,
}

/// Every function here requires that the owner's memory is valid, and that each round is closed.
pub struct Rounds<'a> {
    meeting: &'a Meeting,
    mine: Option<Stretch<'a>>,
    /// The view bytes that have not been announced.
    rest: Range<usize>,
    window: Scratch,
    coverage: Coverage,
    spare: Vec<Scratch>,
}

impl<'a> Rounds<'a> {
    pub fn new(meeting: &'a Meeting, mine: Option<Stretch<'a>>) -> Self {
        let rest = mine.as_ref().map_or(0..0, |mine| mine.range.clone());
        Self { meeting, mine, rest, window: Scratch::default(), coverage: Coverage::default(), spare: Vec::new() }
    }

    /// `first` is the lowest byte of any rank. After a failure, this rank goes on serving the others' messages.
    pub async unsafe fn run(mut self, first: u64) -> Result<()> {
        // SAFETY: the caller's promise, and each round that is announced is closed.
        unsafe {
            let (mut coming, mut served, mut outcome) = (Some(self.announce(first)), None, Ok(()));
            while let Some(mut round) = coming {
                self.collect(&mut round).await;
                let next = round.heard.iter().map(|notice| notice.next).min().filter(|&next| next != NO_MORE);
                coming = next.map(|next| self.announce(next));
                outcome = outcome.and(self.serve(&mut round));
                if let Some(earlier) = served.replace(round) {
                    self.close(earlier).await;
                }
            }
            self.close(served.expect("there was a round")).await;
            outcome
        }
    }

    fn aggregators(&self) -> &'a [u32] {
        &self.meeting.candidates[..self.meeting.layout.aggregators]
    }

    fn share(&mut self, rank: usize, segments: Vec<Segment>, bytes: usize, first: usize) -> Share {
        Share { rank, segments, packed: self.spare.pop().unwrap_or_default(), bytes, first }
    }

    /// Tells the aggregators of this rank's bytes in the round that has the file's byte `first`, and starts to move them.
    unsafe fn announce(&mut self, first: u64) -> Round {
        let (talk, window) = (self.meeting.talk, self.meeting.layout.window as u64);
        let start = first - first % (window * self.aggregators().len() as u64);
        let (mut outgoing, mut next) = (Vec::new(), NO_MORE);
        if let Some(view) = self.mine.as_ref().map(|mine| mine.view) {
            for (origin, &rank) in (start..).step_by(window as usize).zip(self.aggregators()) {
                let part = view.before(&self.rest, origin + window);
                self.rest.start = part.end;
                if !part.is_empty() {
                    let segments = view.segments(part.clone()).map(|it| Segment { at: it.at - origin as isize, ..it });
                    outgoing.push(self.share(rank as usize, segments.collect(), part.len(), part.start));
                }
            }
            next = if self.rest.is_empty() { NO_MORE } else { view.locate(self.rest.start) };
        }
        let mut told = vec![Notice { segments: 0, bytes: 0, next }; talk.size];
        let (mut heard, mut requests) = (told.clone(), Vec::new());
        for share in &outgoing {
            told[share.rank] = Notice { segments: share.segments.len(), bytes: share.bytes, next };
        }
        // SAFETY: the round keeps all these buffers until it is closed.
        unsafe {
            let (from, to) = (buffer_of(&mut told), buffer_of(&mut heard));
            let notices = talk.start(Collective::Alltoall, RootArg::None, Some(from), to);
            for share in outgoing.iter_mut().filter(|share| share.rank != talk.rank) {
                requests.push(talk.send(share.rank, Topic::Segments, buffer_of(&mut share.segments)));
                let (memory, offset) = self.place(share);
                let data = match memory.as_contiguous() {
                    Some(start) => Buffer::contiguous(start.add(offset), share.bytes),
                    None => share.packed.buffer(share.bytes),
                };
                if self.meeting.direction == Write && memory.as_contiguous().is_none() {
                    memory.copy_to(offset, &data, 0, share.bytes);
                }
                requests.push(match self.meeting.direction {
                    Write => talk.send(share.rank, Topic::Data, data),
                    Read => talk.receive(share.rank, Topic::Data, data),
                });
            }
            Round { start, told, heard, notices, outgoing, incoming: Vec::new(), requests }
        }
    }

    /// This rank's memory, and the offset in it of one of its shares.
    fn place(&self, share: &Share) -> (&'a Buffer, usize) {
        let mine = self.mine.as_ref().expect("it has a share");
        (mine.memory, share.first - mine.range.start)
    }

    /// Receives what the others want of this rank's window.
    async unsafe fn collect(&mut self, round: &mut Round) {
        let (talk, window) = (self.meeting.talk, self.meeting.layout.window);
        finish(round.notices).await;
        let mut receives = Vec::new();
        for (rank, notice) in round.heard.iter().enumerate().filter(|&(rank, it)| it.bytes > 0 && rank != talk.rank) {
            require(rank, notice.segments <= notice.bytes && notice.bytes <= window);
            let mut share = self.share(rank, vec![Segment::zeroed(); notice.segments], notice.bytes, 0);
            // SAFETY: the round keeps the share.
            unsafe {
                receives.push(talk.receive(rank, Topic::Segments, buffer_of(&mut share.segments)));
                if self.meeting.direction == Write {
                    receives.push(talk.receive(rank, Topic::Data, share.packed.buffer(share.bytes)));
                }
            }
            round.incoming.push(share);
        }
        for request in receives {
            finish(request).await;
        }
        for Share { rank, segments, bytes, .. } in &round.incoming {
            let size = |it: &Segment| end_of(it).filter(|&end| end <= window).and(it.len.checked_mul(it.count));
            require(*rank, segments.iter().try_fold(0usize, |sum, it| sum.checked_add(size(it)?)) == Some(*bytes));
        }
    }

    /// Moves this rank's window between the disk and the shares.
    unsafe fn serve(&mut self, round: &mut Round) -> Result<()> {
        let Meeting { talk, disk, direction, layout, .. } = self.meeting;
        let own = round.outgoing.iter().find(|share| share.rank == talk.rank);
        let segments = || own.into_iter().chain(&round.incoming).flat_map(|share| &share.segments);
        let Some(end) = segments().filter_map(end_of).max() else { return Ok(()) };
        let used = segments().map(|segment| segment.at as usize).min().unwrap_or(0)..end;
        let index = self.aggregators().iter().position(|&rank| rank as usize == talk.rank);
        let origin = round.start + (index.unwrap_or(0) * layout.window) as u64;
        let (window, span) =
            (self.window.room(used.len()).wrapping_sub(used.start), origin + used.start as u64..origin + end as u64);
        if *direction == Write {
            self.coverage.mark(used.clone(), segments());
        }
        let locks = self.meeting.storage == Storage::Incoherent;
        let held = locks.then(|| disk.lock(span.clone(), *direction == Write)).transpose();
        let mut outcome = held.as_ref().map(drop).map_err(Clone::clone);
        // SAFETY: the segments lie in the used part of the window, and add up to their shares. Only bytes that have
        // been copied to the window are written, and the round keeps what is sent.
        unsafe {
            let first = window.wrapping_add(used.start);
            if *direction == Read {
                outcome = outcome.and_then(|()| match disk.read(span.start, first, used.len())? {
                    bytes if bytes == used.len() => Ok(()),
                    _ => Err(error!(Io, "{:?} became shorter while it was being read", disk.path)),
                });
                if outcome.is_err() {
                    first.write_bytes(0, used.len());
                }
            }
            for share in &mut round.incoming {
                let mut packed = share.packed.room(share.bytes);
                for segment in &share.segments {
                    match direction {
                        Read => segment.copy::<true>(window, packed),
                        Write => segment.copy::<false>(window, packed),
                    }
                    packed = packed.add(segment.size());
                }
                if *direction == Read {
                    round.requests.push(talk.send(share.rank, Topic::Data, share.packed.buffer(share.bytes)));
                }
            }
            if let Some((share, mine)) = own.zip(self.mine.as_ref()) {
                mine.copy(&(share.first..share.first + share.bytes), window, origin);
            }
            if *direction == Write {
                self.spare.extend(round.incoming.drain(..).map(|share| share.packed));
                let write = |run: Range<usize>| {
                    disk.write(origin + run.start as u64, window.wrapping_add(run.start), run.len())
                };
                outcome = outcome.and_then(|()| self.coverage.runs().try_for_each(write));
            }
        }
        outcome
    }

    /// Waits for a round's messages.
    async unsafe fn close(&mut self, Round { outgoing, incoming, requests, told, .. }: Round) {
        for request in requests {
            finish(request).await;
        }
        drop(told);
        for mut share in outgoing {
            let (memory, offset) = self.place(&share);
            let is_staged = memory.as_contiguous().is_none() && share.rank != self.meeting.talk.rank;
            if is_staged && self.meeting.direction == Read {
                // SAFETY: the caller's promise, and the share has been received.
                unsafe { share.packed.buffer(share.bytes).copy_to(0, memory, offset, share.bytes) };
            }
            self.spare.push(share.packed);
        }
        self.spare.extend(incoming.into_iter().map(|share| share.packed));
    }
}

/// Just past the last byte of a segment that ascends from the start of a window.
fn end_of(segment: &Segment) -> Option<usize> {
    let rest = segment.count.checked_sub(1)?;
    let stride = if rest == 0 { 0 } else { usize::try_from(segment.stride).ok().filter(|&it| it >= segment.len)? };
    let first = usize::try_from(segment.at).ok().filter(|_| segment.len > 0)?;
    first.checked_add(stride.checked_mul(rest)?)?.checked_add(segment.len)
}

fn require(rank: usize, holds: bool) {
    if !holds {
        vital(Err(error!(Intern, "the file's rank {rank} names bytes outside this rank's window")))
    }
}
