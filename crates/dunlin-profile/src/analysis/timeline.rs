//! The calls and messages that a timeline shows.

use std::ops::Range;

use dunlin_trace::account::{Account, Thread};
use dunlin_trace::format::{KINDS, Span};
use serde::{Serialize, Serializer};

use super::{Lines, Waits, events};

/// Ranks beyond these count everywhere but here.
const MOST_TRACKS: usize = 4096;
/// A bin's time in each kind of call is written as one digit in this base.
const LEVELS: u32 = 36;

#[derive(Serialize)]
pub struct Timeline {
    pub tracks: Vec<Track>,
    /// In the order of their sending.
    #[serde(serialize_with = "flat_arrows")]
    pub arrows: Vec<Arrow>,
}

/// One thread of one rank.
#[derive(Serialize)]
pub struct Track {
    pub rank: u32,
    pub node: u32,
    /// If the rank has several.
    pub thread: Option<u32>,
    pub started: u64,
    pub ended: u64,
    /// Before this, only the longest calls are there.
    pub whole_from: u64,
    pub cut_short: bool,
    /// When the last bin ends.
    pub bins_end: u64,
    pub bin_width: f64,
    /// What part of each bin each kind of call took.
    #[serde(serialize_with = "digits")]
    pub bins: Vec<[f32; KINDS]>,
    /// Their sites are rows of lines, and `late` includes a wait in a collective.
    #[serde(serialize_with = "flat_spans")]
    pub spans: Vec<Span>,
}

pub struct Arrow {
    /// Tracks, each with its time.
    pub from: (usize, u64),
    pub to: (usize, u64),
    pub bytes: u64,
    pub tag: i32,
}

impl Timeline {
    pub fn new(accounts: &[Account], lines: &Lines, waits: &Waits) -> Timeline {
        let (mut tracks, mut of_account) = (Vec::new(), Vec::<Range<usize>>::new());
        for (index, account) in accounts.iter().enumerate() {
            let mut threads: Vec<_> = account.threads.iter().take(MOST_TRACKS - tracks.len()).collect();
            threads.sort_by_key(|thread| thread.number);
            of_account.push(tracks.len()..tracks.len() + threads.len());
            tracks.extend(threads.into_iter().map(|thread| {
                let spans = thread.spans.iter().map(|&span| {
                    let (late, peer) =
                        waits.of_call.get(&(index, span.start)).copied().unwrap_or((span.late, span.peer));
                    Span { site: lines.of(index, span.site.into()) as u16, late: late.min(span.length), peer, ..span }
                });
                Track::new(account, thread, spans.collect())
            }));
        }
        let end = |account: usize, time: u64| {
            let (mut own, first) = (of_account[account].clone(), of_account[account].clone().next()?);
            Some((own.find(|&track| tracks[track].call_at(time).is_some()).unwrap_or(first), time))
        };
        let arrows = events::messages(accounts).into_iter().filter_map(|[(sender, sent), (receiver, received)]| {
            let (from, to) = (end(sender, sent.time)?, end(receiver, received.time.max(sent.time))?);
            Some(Arrow { from, to, bytes: sent.bytes, tag: sent.tag })
        });
        let mut arrows: Vec<_> = arrows.collect();
        arrows.sort_unstable_by_key(|arrow| arrow.from.1);
        Timeline { tracks, arrows }
    }
}

impl Track {
    fn new(account: &Account, thread: &Thread, spans: Vec<Span>) -> Track {
        // A rank's threads share its number of bins.
        let fold = account.threads.len().next_power_of_two();
        let bin_width = thread.bin_width * fold as f64;
        let used = thread.bins.iter().rposition(|bin| *bin != [0; KINDS]).map_or(0, |last| last + 1);
        let part =
            |bins: &[[u64; KINDS]], kind: usize| bins.iter().map(|bin| bin[kind]).sum::<u64>() as f64 / bin_width;
        let bins = thread.bins[..used].chunks(fold).map(|bins| std::array::from_fn(|kind| part(bins, kind) as f32));
        let bins: Vec<_> = bins.collect();
        Track {
            rank: account.rank,
            node: account.node,
            thread: (account.threads.len() > 1).then_some(thread.number),
            started: account.started,
            ended: account.ended,
            whole_from: thread.whole_from,
            cut_short: thread.cut_short,
            bins_end: thread.first_bin.saturating_add_unsigned((bins.len() as f64 * bin_width) as u64).max(0) as u64,
            bin_width,
            bins,
            spans,
        }
    }

    pub fn call_at(&self, time: u64) -> Option<&Span> {
        self.spans[..self.spans.partition_point(|span| span.start <= time)].last().filter(|span| time <= span.end())
    }
}

fn digits<S: Serializer>(bins: &[[f32; KINDS]], serializer: S) -> Result<S::Ok, S::Error> {
    let digit = |part: &f32| char::from_digit((part.min(1.0) * (LEVELS - 1) as f32).round() as u32, LEVELS);
    serializer.serialize_str(&bins.as_flattened().iter().filter_map(digit).collect::<String>())
}

/// Seven numbers for each, starting with the gap since the last one's end. The peer is -1 for none.
fn flat_spans<S: Serializer>(spans: &[Span], serializer: S) -> Result<S::Ok, S::Error> {
    let mut last_end = 0;
    serializer.collect_seq(spans.iter().flat_map(|span| {
        let gap = span.start.wrapping_sub(std::mem::replace(&mut last_end, span.end()));
        let [gap, length, late, bytes] = [gap, span.length, span.late, span.bytes].map(u64::cast_signed);
        [gap, length, late, bytes, span.peer.cast_signed().into(), span.site.into(), span.kind.into()]
    }))
}

/// Six numbers for each: the time since the last one left, its flight, both tracks, the bytes and the tag.
fn flat_arrows<S: Serializer>(arrows: &[Arrow], serializer: S) -> Result<S::Ok, S::Error> {
    let mut last = 0;
    serializer.collect_seq(arrows.iter().flat_map(|&Arrow { from, to, bytes, tag }| {
        [from.1 - std::mem::replace(&mut last, from.1), to.1 - from.1, from.0 as u64, to.0 as u64, bytes, tag as u64]
    }))
}
