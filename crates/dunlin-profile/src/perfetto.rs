//! Writes the timeline in the Trace Event Format, which Perfetto and `chrome://tracing` open.
//!
//! A rank is a process, a call is a slice, and a message is a flow between two slices.

use std::io::{self, Write};

use dunlin_trace::format::{Kind, Span};
use serde::Serialize;

use crate::analysis::{Report, Track};

/// How many values the counter of a thinned track has.
const COUNTER_POINTS: usize = 128;

#[derive(Default, Serialize)]
struct Event<'a> {
    ph: &'a str,
    name: &'a str,
    pid: u32,
    tid: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    cat: Option<&'a str>,
    /// Microseconds, like the duration.
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bp: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Arguments<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Arguments<'a> {
    Name { name: String },
    Order { sort_index: u32 },
    Counter { percent: u8 },
    Call { at: &'a str, bytes: u64, peer: Option<u32>, wait_ns: u64 },
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let tracks = &report.timeline.tracks;
    // Zero is the idle task's id, and a thread's must be neither another thread's nor a process's.
    let on = |index: usize| Event { pid: tracks[index].rank + 1, tid: report.size + index + 1, ..Event::default() };
    let mut separator = "";
    out.write_all(b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    let mut emit = |event: Event| {
        writeln!(out, "{}", std::mem::replace(&mut separator, ","))?;
        serde_json::to_writer(&mut *out, &event).map_err(io::Error::from)
    };
    for (index, track) in tracks.iter().enumerate() {
        for (name, arguments) in [
            (
                "process_name",
                Arguments::Name { name: format!("rank {} on {}", track.rank, report.hosts[track.node as usize]) },
            ),
            ("process_sort_index", Arguments::Order { sort_index: track.rank }),
            ("thread_name", Arguments::Name { name: format!("thread {}", track.thread.unwrap_or(0)) }),
        ] {
            emit(Event { ph: "M", name, args: Some(arguments), ..on(index) })?;
        }
        for span in &track.spans {
            let (row, peer) =
                (&report.by_line[usize::from(span.site)], Some(span.peer).filter(|&it| it != Span::NOBODY));
            let args = Some(Arguments::Call { at: &row.place, bytes: span.bytes, peer, wait_ns: span.late });
            let (ts, dur) = (microseconds(span.start), Some(microseconds(span.length)));
            emit(Event { ph: "X", name: &row.call, cat: Some(category(span)), ts, dur, args, ..on(index) })?;
        }
        let name = &track.thread.map_or("in MPI".into(), |thread| format!("thread {thread} in MPI"));
        for (ts, percent) in counter(track) {
            emit(Event { ph: "C", name, ts, args: Some(Arguments::Counter { percent }), ..on(index) })?;
        }
    }
    for (id, arrow) in (1..).zip(&report.timeline.arrows) {
        // A flow belongs to the slice around it, so its ends stay clear of that slice's.
        let inside = |(index, time): (usize, u64)| {
            let span = tracks[index].call_at(time).filter(|span| span.length >= 4)?;
            let ts = microseconds(time.clamp(span.start + 2, span.end() - 2));
            Some(Event { name: "message", cat: Some("message"), id: Some(id), ts, ..on(index) })
        };
        if let Some((sent, received)) = inside(arrow.from).zip(inside(arrow.to)).filter(|ends| ends.0.ts < ends.1.ts) {
            emit(Event { ph: "s", ..sent })?;
            emit(Event { ph: "f", bp: Some("e"), ..received })?;
        }
    }
    out.write_all(b"\n]}\n")
}

fn category(span: &Span) -> &'static str {
    match Kind::from_number(span.kind) {
        Kind::Message | Kind::LateSender => "message",
        Kind::Collective => "collective",
        Kind::Window => "window",
        Kind::File => "file",
        Kind::Balancing => "balancing",
        Kind::Other => "other",
    }
}

/// Where a track lacks calls, this shows how much of its time was in MPI.
fn counter(track: &Track) -> impl Iterator<Item = (f64, u8)> {
    let bins = if track.whole_from > track.started { &track.bins[..] } else { &[] };
    let step = bins.len().div_ceil(COUNTER_POINTS).max(1);
    bins.chunks(step).enumerate().map(move |(index, chunk)| {
        let start = track.bins_end as f64 - (bins.len() - index * step) as f64 * track.bin_width;
        let part = chunk.as_flattened().iter().sum::<f32>() / chunk.len() as f32;
        (microseconds(start as u64), (100.0 * part).round() as u8)
    })
}
