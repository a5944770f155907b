//! Merges many streams into one without mixing their lines. It does no I/O.
//!
//! An unfinished line is normally held until it ends. A prompt, or a line too long to hold, is shown unfinished, and
//! other lines then wait for it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// An unfinished line that is this old may be a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(50);
const LONG_LINE: usize = 1 << 20;
/// With more than this waiting, an unfinished line loses its turn.
const MOST_WAITING: usize = 256 << 20;

#[derive(Default)]
struct Text {
    bytes: Vec<u8>,
    /// Whether the last line lacks its newline.
    ragged: bool,
}

impl Text {
    fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ragged = bytes.last().map_or(self.ragged, |&last| last != b'\n');
    }

    fn end_line(&mut self) {
        if self.ragged {
            self.extend(b"\n");
        }
    }
}

struct Stream {
    label: String,
    prompts: bool,
    unfinished: Vec<u8>,
    /// When to show `unfinished` as it is.
    due: Option<Instant>,
}

pub struct Merger {
    streams: Vec<Stream>,
    due: BTreeSet<(Instant, usize)>,
    unfinished_bytes: usize,
    /// The stream whose line is partly shown.
    open: Option<usize>,
    /// Whole lines that wait for the open one, and since when.
    backlog: Text,
    backlog_since: Option<Instant>,
    /// How long others wait for an open line.
    patience: Duration,
    ready: Text,
}

impl Merger {
    pub fn new(patience: Duration) -> Merger {
        Merger {
            streams: Vec::new(),
            due: BTreeSet::new(),
            unfinished_bytes: 0,
            open: None,
            backlog: Text::default(),
            backlog_since: None,
            patience,
            ready: Text::default(),
        }
    }

    /// Adds a stream and returns its number.
    pub fn add(&mut self, label: String, prompts: bool) -> usize {
        self.streams.push(Stream { label, prompts, unfinished: Vec::new(), due: None });
        self.streams.len() - 1
    }

    pub fn push(&mut self, stream: usize, mut bytes: &[u8], now: Instant) {
        let after = |newline: usize| newline + 1;
        if self.open == Some(stream) {
            let end = bytes.iter().position(|&byte| byte == b'\n').map(after);
            let (line, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            self.ready.extend(line);
            self.open.take_if(|_| end.is_some());
            bytes = rest;
        }
        let (lines, rest) = bytes.split_at(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, after));
        if !lines.is_empty() {
            self.queue(stream, lines, now);
        }
        if !rest.is_empty() {
            let Stream { prompts, unfinished, due, .. } = &mut self.streams[stream];
            unfinished.extend_from_slice(rest);
            self.unfinished_bytes += rest.len();
            if due.is_none() && (*prompts || unfinished.len() > LONG_LINE) {
                self.due.insert((*due.insert(now + PROMPT_DELAY), stream));
            }
        }
    }

    pub fn close(&mut self, stream: usize, now: Instant) {
        self.open.take_if(|open| *open == stream);
        if !self.streams[stream].unfinished.is_empty() {
            self.queue(stream, &[], now);
        }
    }

    /// Moves the stream's unfinished line, continued by `lines`, to the backlog.
    fn queue(&mut self, stream: usize, lines: &[u8], now: Instant) {
        let Stream { label, unfinished, due, .. } = &mut self.streams[stream];
        if let Some(due) = due.take() {
            self.due.remove(&(due, stream));
        }
        self.unfinished_bytes -= unfinished.len();
        self.backlog_since.get_or_insert(now);
        self.backlog.end_line();
        self.backlog.extend(label.as_bytes());
        self.backlog.extend(&std::mem::take(unfinished));
        if label.is_empty() {
            return self.backlog.extend(lines);
        }
        for (index, line) in lines.split_inclusive(|&byte| byte == b'\n').enumerate() {
            if index > 0 {
                self.backlog.extend(label.as_bytes());
            }
            self.backlog.extend(line);
        }
    }

    /// When [`Merger::take`] will have more to give, if no input comes.
    pub fn deadline(&self) -> Option<Instant> {
        let next = self.due.first().map(|&(due, _)| due).into_iter().chain(self.backlog_since).min();
        next.map(|next| if self.open.is_some() { next + self.patience } else { next })
    }

    /// The bytes to write now.
    pub fn take(&mut self, now: Instant) -> Vec<u8> {
        let overfull = self.backlog.bytes.len() + self.unfinished_bytes > MOST_WAITING;
        if overfull || self.deadline().is_some_and(|deadline| deadline <= now) {
            self.open = None;
        }
        if self.open.is_none() {
            if let Some(&(_, stream)) = self.due.first().filter(|(due, _)| overfull || *due <= now) {
                self.queue(stream, &[], now);
                self.open = Some(stream);
            }
            if self.backlog_since.take().is_some() {
                self.ready.end_line();
                self.ready.extend(&std::mem::take(&mut self.backlog).bytes);
            }
        }
        std::mem::take(&mut self.ready.bytes)
    }

    /// Whether the last byte given out was not a newline.
    pub fn is_ragged(&self) -> bool {
        self.ready.ragged
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(3600);

    fn merger(streams: usize) -> Merger {
        let mut merger = Merger::new(PATIENCE);
        (0..streams).for_each(|stream| _ = merger.add(format!("{stream}:"), true));
        merger
    }

    #[test]
    fn a_prompt_shows_and_later_yields() {
        let (mut merger, start) = (merger(2), Instant::now());
        merger.push(0, b"name? ", start);
        assert_eq!(merger.take(start), b"");
        let shown = merger.deadline().unwrap();
        assert_eq!(merger.take(shown), b"0:name? ");
        assert_eq!(merger.deadline(), None);
        merger.push(1, b"news\n", shown);
        assert_eq!(merger.take(shown), b"");
        assert_eq!(merger.take(shown + PATIENCE), b"\n1:news\n");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn lines_are_never_torn_or_lost(writes in prop::collection::vec((0..3usize, "[ab\n]{0,6}", 0..80u64), 0..60)) {
            let (mut merger, mut now) = (merger(3), Instant::now());
            let (mut written, mut merged) = ([const { String::new() }; 3], Vec::new());
            for (stream, text, pause) in writes {
                merger.push(stream, text.as_bytes(), now);
                written[stream] += &text;
                now += Duration::from_millis(pause);
                merged.extend(merger.take(now));
            }
            (0..3).for_each(|stream| merger.close(stream, now));
            merged.extend(merger.take(now));
            let merged = String::from_utf8(merged).unwrap();
            prop_assert_eq!(merged.lines().count(), written.iter().map(|text| text.lines().count()).sum::<usize>());
            for (stream, text) in written.iter().enumerate() {
                let label = format!("{stream}:");
                prop_assert!(merged.lines().filter_map(|line| line.strip_prefix(&label)).eq(text.lines()));
            }
        }
    }
}
