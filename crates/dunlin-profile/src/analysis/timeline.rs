//! The calls and messages that a timeline shows.

use std::ops::Range;

use dunlin_trace::account::{Account, Thread};
use dunlin_trace::format::{KINDS, Kind, Span};
use serde::{Serialize, Serializer};

use super::{Lines, Waits, events};

/// Ranks beyond these count everywhere but here.
const MOST_TRACKS: usize = 4096;
/// A bin's time in each kind of call is written as one digit in this base.
const LEVELS: u32 = 36;
/// The kinds of call, and then waiting in a collective.
const USES: usize = KINDS + 1;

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
    pub bins: Vec<[f32; USES]>,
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
                let spans: Vec<_> = thread.spans.iter().map(|&span| waits.add_to(index, span)).collect();
                let bins = split_waits(thread, &spans, waits.by_kind[index], account.threads.len() == 1);
                let spans =
                    spans.into_iter().map(|span| Span { site: lines.of(index, span.site.into()) as u16, ..span });
                Track::new(account, thread, &bins, spans.collect())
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

/// A thread's bins, with the waits in collectives apart. `spans` have some of those waits. If the thread `is_alone`, the
/// rest of its rank's `waits` are spread evenly over the time that no span explains.
fn split_waits(thread: &Thread, spans: &[Span], mut waits: [u64; KINDS], is_alone: bool) -> Vec<[f64; USES]> {
    let used = thread.bins.iter().rposition(|bin| *bin != [0; KINDS]).map_or(0, |last| last + 1);
    let in_widths = |time: u64| time as f64 / thread.bin_width;
    let widened = |bin: &[u64; KINDS]| std::array::from_fn(|kind| bin.get(kind).map_or(0.0, |&time| in_widths(time)));
    let mut bins: Vec<[f64; USES]> = thread.bins[..used].iter().map(widened).collect();
    let shift = |bin: &mut [f64; USES], kind: usize, part: f64| {
        let part = part.min(bin[kind]);
        (bin[kind], bin[KINDS]) = (bin[kind] - part, bin[KINDS] + part);
    };
    for (span, plain) in spans.iter().zip(&thread.spans).filter(|(span, plain)| span.late > plain.late) {
        let at = |late: u64| ((span.start + late) as i64 - thread.first_bin) as f64 / thread.bin_width;
        let (from, to, kind) = (at(plain.late), at(span.late), Kind::from_number(span.kind) as usize);
        for (index, bin) in bins.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
            shift(bin, kind, to.min(index as f64 + 1.0) - from.max(index as f64));
        }
        waits[kind] = waits[kind].saturating_sub(span.late - plain.late);
    }
    for kind in (0..KINDS).filter(|&kind| is_alone && waits[kind] > 0) {
        let part = in_widths(waits[kind]) / bins.iter().map(|bin| bin[kind]).sum::<f64>();
        bins.iter_mut().for_each(|bin| shift(bin, kind, part * bin[kind]));
    }
    bins
}

impl Track {
    fn new(account: &Account, thread: &Thread, bins: &[[f64; USES]], spans: Vec<Span>) -> Track {
        // A rank's threads share its number of bins.
        let fold = account.threads.len().next_power_of_two();
        let bin_width = thread.bin_width * fold as f64;
        let mean = |bins: &[[f64; USES]], kind: usize| bins.iter().map(|bin| bin[kind]).sum::<f64>() / fold as f64;
        let bins: Vec<_> = bins.chunks(fold).map(|bins| std::array::from_fn(|kind| mean(bins, kind) as f32)).collect();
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

fn digits<S: Serializer>(bins: &[[f32; USES]], serializer: S) -> Result<S::Ok, S::Error> {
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
