//! A recording: the file in memory that a rank writes and its launcher reads once the rank has gone.
//!
//! It is a [`Header`], and then for each thread a [`Lane`] followed by a [`Link`] for each rank and one for all other
//! processes. All zeros is an empty lane, and pages that stay so cost nothing. Times are ticks of the header's clock.

mod log;

use std::sync::atomic::AtomicU64;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

pub use log::{Log, RECENT, Ranked};

/// How many threads of a rank can be recorded at a time. A lane is used again when its thread has ended.
pub const MOST_LANES: u64 = 1024;
pub const MOST_SITES: usize = 8192;
pub const MOST_SPANS: usize = 32_768;
pub const MOST_MESSAGES: usize = 16_384;
pub const MOST_MEETINGS: usize = 8192;
pub const MOST_BINS: usize = 2048;
pub const TEXT_BYTES: usize = 2 << 20;
/// A message of at most this many bytes costs about as much as an empty one.
pub const TINY: u64 = 256;
/// Class `n` has the sizes of `n` bits.
pub const SIZE_CLASSES: usize = 65;
/// A multiple of the page size on every processor.
pub const ALIGNMENT: usize = 64 << 10;

/// What a stretch of time in MPI went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Message,
    Collective,
    Window,
    File,
    /// Dunlin's own loops, pools and aggregators, apart from the program's work within them.
    Balancing,
    Other,
    /// The part of a call that waited for a message to be sent.
    LateSender,
}

impl Kind {
    pub const ALL: [Kind; KINDS] =
        [Kind::Message, Kind::Collective, Kind::Window, Kind::File, Kind::Balancing, Kind::Other, Kind::LateSender];

    pub fn from_number(number: u16) -> Kind {
        Kind::ALL.get(usize::from(number)).copied().unwrap_or(Kind::Other)
    }
}

pub const KINDS: usize = 7;
/// The kinds before [`Kind::Balancing`] have sizes.
pub const MOVING_KINDS: usize = 4;

/// How much of each log a lane uses. The more ranks, the less each gets, so that a page stays small.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Capacities {
    pub spans: usize,
    pub messages: usize,
    pub meetings: usize,
    /// A power of two.
    pub bins: usize,
}

impl Capacities {
    pub fn for_ranks(ranks: usize) -> Capacities {
        let share = |all: usize, least, most| (all / ranks.next_power_of_two()).clamp(least, most);
        Capacities {
            spans: share(1 << 17, 16, MOST_SPANS),
            messages: share(1 << 16, 16, MOST_MESSAGES),
            meetings: share(1 << 18, 64, MOST_MEETINGS),
            bins: share(1 << 18, 64, MOST_BINS),
        }
    }
}

/// What the launcher decides.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Terms {
    /// Whether the clock is the processor's counter.
    pub counter: u64,
    pub ticks_per_microsecond: u64,
    /// The start of the first bin.
    pub origin: u64,
    pub ranks: usize,
    pub capacities: Capacities,
}

impl Terms {
    pub fn lane_bytes(&self) -> usize {
        (size_of::<Lane>() + (self.ranks + 1) * size_of::<Link>()).next_multiple_of(ALIGNMENT)
    }

    /// # Safety
    /// A lane is mapped at `start` for `'a`, and nothing else uses it.
    pub unsafe fn lane_at<'a>(&self, start: *mut u8) -> (&'a mut Lane, &'a mut [Link]) {
        let lane = start.cast::<Lane>();
        // SAFETY: the caller's promise; any bytes are a lane and its links.
        unsafe { (&mut *lane, std::slice::from_raw_parts_mut(lane.add(1).cast(), self.ranks + 1)) }
    }

    pub fn lane_offset(&self, lane: u64) -> u64 {
        ALIGNMENT as u64 + lane * self.lane_bytes() as u64
    }
}

#[repr(C)]
pub struct Header {
    pub terms: Terms,
    pub started: AtomicU64,
    /// 0 until the rank has left the job.
    pub finished: AtomicU64,
    pub lanes: AtomicU64,
    /// Calls of threads that got no lane.
    pub unrecorded: AtomicU64,
}

#[repr(C)]
pub struct Lane {
    /// The call under way, if its start is not 0.
    pub open: Span,
    /// When the last call ended.
    pub last_end: u64,
    pub site_count: usize,
    /// A bin is `1 << shift` ticks wide.
    pub shift: u64,
    pub bins: [[u64; KINDS]; MOST_BINS],
    pub sizes: [[Tally; SIZE_CLASSES]; MOVING_KINDS],
    pub sites: [Site; MOST_SITES],
    pub spans: Log<Span, MOST_SPANS>,
    pub messages: Log<Message, MOST_MESSAGES>,
    pub meetings: Log<Meeting, MOST_MEETINGS>,
    /// Each site's name and [`Place`](crate::Place) in turn, as `postcard` writes a pair.
    pub text: [u8; TEXT_BYTES],
}

impl Lane {
    /// Doubles the width of the first `count` bins until they reach `to`, and shares the time since `from` among them.
    /// Both count from the origin.
    #[inline(never)]
    pub fn spread(&mut self, count: usize, kind: usize, from: u64, to: u64) {
        let Lane { bins, shift, .. } = self;
        while (to >> *shift) as usize >= count {
            for index in 0..count / 2 {
                bins[index] = std::array::from_fn(|kind| bins[2 * index][kind] + bins[2 * index + 1][kind]);
            }
            bins[count / 2..count].fill([0; KINDS]);
            *shift += 1;
        }
        for bin in from >> *shift..=to >> *shift {
            bins[bin as usize][kind] += to.min((bin + 1) << *shift) - from.max(bin << *shift);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Tally {
    pub count: u64,
    pub sum: u64,
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, amount: u64) {
        self.merge(Tally { count: 1, sum: amount });
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Tally) {
        (self.count, self.sum) = (self.count.wrapping_add(other.count), self.sum.wrapping_add(other.sum));
    }
}

/// The totals of one function called from one place.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Site {
    /// With their time.
    pub calls: Tally,
    pub longest: u64,
    /// The time since the last call that was not of [`Kind::Other`].
    pub before: u64,
    /// Sent, received, or read and written.
    pub bytes: u64,
    /// Messages and one-sided transfers of at most [`TINY`] bytes that it started, with their bytes.
    pub tiny: Tally,
    /// Calls that waited for a late sender, with that time.
    pub late: Tally,
    /// Calls that ended a collective, with their time.
    pub meetings: Tally,
    pub kind: u64,
}

impl Site {
    pub fn merge(&mut self, other: &Site) {
        self.calls.merge(other.calls);
        self.tiny.merge(other.tiny);
        self.late.merge(other.late);
        self.meetings.merge(other.meetings);
        self.longest = self.longest.max(other.longest);
        self.before = self.before.wrapping_add(other.before);
        self.bytes = self.bytes.wrapping_add(other.bytes);
        self.kind = other.kind;
    }
}

/// This rank's dealings with another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Link {
    /// Messages and one-sided transfers, with their bytes.
    pub sent: Tally,
    /// Waits for its messages, with their time.
    pub late: Tally,
}

/// One call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Span {
    pub start: u64,
    pub length: u64,
    /// How long it waited for `peer` to send.
    pub late: u64,
    pub bytes: u64,
    /// The last rank that it dealt with, or [`Span::NOBODY`].
    pub peer: u32,
    pub site: u16,
    pub kind: u16,
}

impl Span {
    pub const NOBODY: u32 = u32::MAX;

    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.length)
    }
}

impl Ranked for Span {
    #[inline(always)]
    fn priority(&self) -> u64 {
        self.length
    }
}

/// One end of a message. Both ends work out the same scattered id, so their logs keep the same messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Message {
    pub id: u64,
    /// At the receiver, when it arrived, or the start of the call that took it if that is later.
    pub time: u64,
    pub bytes: u64,
    pub tag: i32,
    /// 0 at the sender, and 1 at the receiver.
    pub received: u32,
}

impl Ranked for Message {
    #[inline(always)]
    fn priority(&self) -> u64 {
        self.id
    }
}

/// One rank's part in a collective. All members work out the same scattered id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Meeting {
    pub id: u64,
    /// When the rank started it.
    pub entered: u64,
    /// The call that ended it, less any wait for a late sender.
    pub start: u64,
    pub end: u64,
    pub members: u32,
    pub site: u32,
}

impl Ranked for Meeting {
    #[inline(always)]
    fn priority(&self) -> u64 {
        self.id
    }
}
