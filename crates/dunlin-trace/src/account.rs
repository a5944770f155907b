//! What a launcher makes of the recordings: the form in which a profile travels between hosts and is analysed.

use serde::{Deserialize, Serialize};

use crate::Line;
use crate::format::{KINDS, Kind, Meeting, Message, Site, Span, Tally};

/// The most rows and columns that the matrix of traffic has.
const MOST_GROUPS: usize = 256;

/// How many neighbouring ranks share a row and a column of the matrix of traffic.
pub fn group_size(ranks: usize) -> usize {
    ranks.div_ceil(MOST_GROUPS).max(1)
}

/// All that is known of a job.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub command: String,
    /// By node.
    pub hosts: Vec<String>,
    pub ranks: usize,
    /// On the most crowded node.
    pub ranks_per_core: u32,
    /// Why the job failed.
    pub failure: Option<String>,
    /// Of the ranks that started MPI, unless their host was lost.
    pub accounts: Vec<Account>,
}

/// One rank's run. Times are nanoseconds on the clock of the launcher that holds it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    pub rank: u32,
    pub node: u32,
    /// How far its times may be off.
    pub clock_error: u64,
    pub started: u64,
    pub ended: u64,
    pub unrecorded: u64,
    pub sites: Vec<Origin>,
    /// By kind and size class.
    pub sizes: Vec<(Kind, u8, Tally)>,
    /// By group of receivers; see [`group_size`].
    pub sent: Vec<(u32, Tally)>,
    /// The waits for late senders, by sender.
    pub late: Vec<(u32, Tally)>,
    /// The threads that spent longest in MPI, with the longest first.
    pub threads: Vec<Thread>,
    pub messages: Vec<Message>,
    pub meetings: Vec<Meeting>,
}

/// One function called from one line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub call: String,
    pub line: Line,
    pub totals: Site,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Thread {
    /// Threads are numbered in the order of their first calls.
    pub number: u32,
    /// When the first bin starts, which may be before the clock did.
    pub first_bin: i64,
    pub bin_width: f64,
    /// The time in each kind of call.
    pub bins: Vec<[u64; KINDS]>,
    /// In order. They have every call that started at `whole_from` or later, and the longest ones before that.
    pub spans: Vec<Span>,
    pub whole_from: u64,
    /// The last span had not ended when the process did.
    pub cut_short: bool,
}

impl Thread {
    pub fn time_by_kind(&self) -> [u64; KINDS] {
        std::array::from_fn(|kind| self.bins.iter().map(|bin| bin[kind]).sum())
    }
}

/// Turns one clock's readings into another's.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    /// One moment on both clocks.
    pub from: u64,
    pub to: u64,
    pub rate: f64,
}

impl Conversion {
    pub fn shift(by: i64) -> Conversion {
        Conversion { from: by.min(0).unsigned_abs(), to: by.max(0) as u64, rate: 1.0 }
    }

    pub fn moment(self, time: u64) -> u64 {
        self.signed_moment(time.cast_signed()).max(0).cast_unsigned()
    }

    fn signed_moment(self, time: i64) -> i64 {
        ((time.wrapping_sub_unsigned(self.from) as f64 * self.rate).round() as i64).saturating_add_unsigned(self.to)
    }

    fn duration(self, length: u64) -> u64 {
        (length as f64 * self.rate).round() as u64
    }
}

impl Account {
    pub fn convert(&mut self, conversion: Conversion) {
        let moment = |time: &mut u64| *time = conversion.moment(*time);
        let duration = |length: &mut u64| *length = conversion.duration(*length);
        [&mut self.started, &mut self.ended].into_iter().for_each(moment);
        for Origin { totals: Site { calls, longest, before, late, meetings, .. }, .. } in &mut self.sites {
            [&mut calls.sum, longest, before, &mut late.sum, &mut meetings.sum].into_iter().for_each(duration);
        }
        self.late.iter_mut().for_each(|(_, waits)| duration(&mut waits.sum));
        for thread in &mut self.threads {
            moment(&mut thread.whole_from);
            thread.first_bin = conversion.signed_moment(thread.first_bin);
            thread.bin_width *= conversion.rate;
            thread.bins.as_flattened_mut().iter_mut().for_each(duration);
            for span in &mut thread.spans {
                // Rounding both ends keeps neighbours from overlapping.
                let end = conversion.moment(span.end());
                moment(&mut span.start);
                span.length = end.saturating_sub(span.start);
                span.late = conversion.duration(span.late).min(span.length);
            }
        }
        self.messages.iter_mut().for_each(|message| moment(&mut message.time));
        for Meeting { entered, start, end, .. } in &mut self.meetings {
            [entered, start, end].into_iter().for_each(moment);
        }
    }
}
