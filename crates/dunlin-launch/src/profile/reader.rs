//! Makes an account of one rank's recording.
//!
//! The rank may have died in the middle of a write, or have written through a wild pointer, so no index is trusted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;

use dunlin_trace::account::{Account, Origin, Thread, group_size};
use dunlin_trace::format::{
    ALIGNMENT, Header, Kind, Lane, Link, Log, MOST_LANES, MOST_SITES, Meeting, Ranked, Span, Tally, Terms,
};
use dunlin_trace::{Line, Mapping, Place};

use crate::symbols::Symbols;

/// How many of a rank's threads get a row in the timeline.
const MOST_THREADS: usize = 8;
/// How many of a rank's late senders are named.
const MOST_LATE_SENDERS: usize = 256;
/// A log's latest items get this fraction of its capacity on top.
const LATEST_SHARE: usize = 4;

/// The times are ticks. `closed` is when the process went. `None` means that it never recorded.
pub fn read(file: &File, terms: Terms, closed: u64, symbols: &mut Symbols) -> io::Result<Option<Account>> {
    let (length, mapping) = (file.metadata()?.len(), Mapping::new(file.as_fd(), 0, ALIGNMENT)?);
    if length < ALIGNMENT as u64 {
        return Ok(None);
    }
    // SAFETY: the mapping is long enough, and any bytes are a header.
    let header: &Header = unsafe { &*mapping.start().cast() };
    let (started, finished) = (header.started.load(Relaxed), header.finished.load(Relaxed));
    if !(1..=closed).contains(&started) {
        return Ok(None);
    }
    let ended = if (started..closed).contains(&finished) { finished } else { closed };
    let account = Account { started, ended, unrecorded: header.unrecorded.load(Relaxed), ..Account::default() };
    let terms = Terms { origin: header.terms.origin.min(started), ..terms };
    let mut reader = Reader { terms, closed, account, symbols, sums: Sums::default() };
    for number in (0..header.lanes.load(Relaxed).min(MOST_LANES)).filter(|n| terms.lane_offset(n + 1) <= length) {
        let mapping = Mapping::new(file.as_fd(), terms.lane_offset(number), terms.lane_bytes())?;
        // SAFETY: the mapping outlives the call, and the rank has gone.
        let (lane, links) = unsafe { terms.lane_at(mapping.start()) };
        reader.add(number as u32, lane, links);
    }
    Ok(Some(reader.finish()))
}

struct Reader<'a> {
    terms: Terms,
    closed: u64,
    account: Account,
    symbols: &'a mut Symbols,
    sums: Sums,
}

/// Over all threads.
#[derive(Default)]
struct Sums {
    site_numbers: HashMap<(String, Line), u16>,
    sizes: BTreeMap<(Kind, u8), Tally>,
    sent: BTreeMap<u32, Tally>,
    late: BTreeMap<u32, Tally>,
}

fn sample<T: Ranked, const MOST: usize>(log: &Log<T, MOST>, capacity: usize) -> impl Iterator<Item = T> {
    log.kept().iter().copied().chain(log.latest(capacity / LATEST_SHARE))
}

/// Sorts and drops repeats, and then all but the `most` of the highest priority.
fn thin<T: Ranked + Ord>(items: &mut Vec<T>, most: usize) {
    items.sort_unstable_by_key(|item| (Reverse(item.priority()), *item));
    items.dedup();
    items.truncate(most);
}

impl Reader<'_> {
    fn add(&mut self, number: u32, lane: &mut Lane, links: &[Link]) {
        lane.shift = lane.shift.min(self.closed.saturating_sub(self.terms.origin).max(1).ilog2().into());
        let open = self.end_open_call(lane);
        let sites = self.add_sites(lane);
        let site = |site: usize| sites.get(site).copied();
        let (started, capacities) = (self.account.started, self.terms.capacities);

        for (kind, classes) in Kind::ALL.into_iter().zip(&lane.sizes) {
            for (class, tally) in (0..).zip(classes).filter(|(_, tally)| tally.count > 0) {
                self.sums.sizes.entry((kind, class)).or_default().merge(*tally);
            }
        }
        for (peer, link) in (0..).zip(&links[..self.terms.ranks]) {
            if link.sent.count > 0 {
                self.sums.sent.entry(peer / group_size(self.terms.ranks) as u32).or_default().merge(link.sent);
            }
            if link.late.count > 0 {
                self.sums.late.entry(peer).or_default().merge(link.late);
            }
        }
        let during = started..=self.closed;
        let messages = sample(&lane.messages, capacities.messages).filter(|message| during.contains(&message.time));
        self.account.messages.extend(messages);
        let meetings = sample(&lane.meetings, capacities.meetings);
        let meetings = meetings.filter(|it| [started, it.entered, it.start, it.end, self.closed].is_sorted());
        let placed = |meeting: Meeting| Some(Meeting { site: site(meeting.site as usize)?.into(), ..meeting });
        self.account.meetings.extend(meetings.filter_map(placed));
        self.thin_logs();

        let spans = sample(&lane.spans, capacities.spans).chain(open);
        let spans = spans.filter(|span| [started, span.start, span.end(), self.closed].is_sorted());
        let mut spans: Vec<_> = spans.filter_map(|span| Some(Span { site: site(span.site.into())?, ..span })).collect();
        spans.sort_unstable();
        spans.dedup();
        let oldest_of_latest = lane.spans.latest(capacities.spans / LATEST_SHARE).last();
        // `MPI_Finalize` returns a little after the rank has left the job.
        self.account.ended = self.account.ended.max(spans.last().map_or(0, Span::end));
        let bin_width = 1 << lane.shift;
        let bins = lane.bins[..capacities.bins].iter().map(|bin| bin.map(|time| time.min(bin_width)));
        self.account.threads.push(Thread {
            number,
            first_bin: self.terms.origin.cast_signed(),
            bin_width: bin_width as f64,
            bins: bins.collect(),
            spans,
            whole_from: oldest_of_latest.filter(|_| !lane.spans.is_whole()).map_or(started, |span| span.start),
            cut_short: open.is_some(),
        });
        self.account.threads.sort_by_cached_key(|thread| Reverse(thread.time_by_kind().iter().sum::<u64>()));
        self.account.threads.truncate(MOST_THREADS);
    }

    /// Counts the call that the thread never came back from.
    fn end_open_call(&self, lane: &mut Lane) -> Option<Span> {
        let open = Some(lane.open).filter(|open| (self.account.started..self.closed).contains(&open.start))?;
        let (length, origin) = (self.closed - open.start, self.terms.origin);
        let site = lane.sites.get_mut(usize::from(open.site))?;
        site.calls.add(length);
        site.longest = site.longest.max(length);
        let kind = Kind::from_number(open.kind) as usize;
        lane.spread(self.terms.capacities.bins, kind, open.start - origin, self.closed - origin);
        Some(Span { length, ..open })
    }

    /// Returns the account's number for each of the lane's sites. Calls on one line become one site.
    fn add_sites(&mut self, lane: &Lane) -> Vec<u16> {
        let (mut text, mut numbers, sites) = (&lane.text[..], Vec::new(), &mut self.account.sites);
        for totals in &lane.sites[..lane.site_count.min(MOST_SITES)] {
            let Ok(((call, place), rest)) = postcard::take_from_bytes::<(String, Place)>(text) else { break };
            text = rest;
            let has_room = sites.len() < usize::from(u16::MAX) - MOST_SITES;
            let line = if has_room { self.symbols.line(&place) } else { Line::default() };
            let number = *self.sums.site_numbers.entry((call, line)).or_insert_with_key(|(call, line)| {
                sites.push(Origin { call: call.clone(), line: line.clone(), ..Origin::default() });
                (sites.len() - 1) as u16
            });
            sites[usize::from(number)].totals.merge(totals);
            numbers.push(number);
        }
        numbers
    }

    /// Keeps a rank of many threads within the size of one with a single thread.
    fn thin_logs(&mut self) {
        let with_latest = |capacity| capacity + capacity / LATEST_SHARE;
        thin(&mut self.account.messages, with_latest(self.terms.capacities.messages));
        thin(&mut self.account.meetings, with_latest(self.terms.capacities.meetings));
    }

    fn finish(self) -> Account {
        let Reader { terms: Terms { capacities, .. }, mut account, sums, .. } = self;
        let mut room = 2 * capacities.spans;
        for (index, thread) in account.threads.iter_mut().enumerate().rev() {
            let share = room / (index + 1);
            if thread.spans.len() > share {
                let latest = thread.spans.split_off(thread.spans.len() - share.div_ceil(LATEST_SHARE));
                thread.whole_from = thread.whole_from.max(latest[0].start);
                thin(&mut thread.spans, share - latest.len());
                thread.spans.sort_unstable();
                thread.spans.extend(latest);
            }
            room -= thread.spans.len();
        }
        let mut late: Vec<_> = sums.late.into_iter().collect();
        late.sort_by_key(|(_, waits)| Reverse(waits.sum));
        late.truncate(MOST_LATE_SENDERS);
        let sizes = sums.sizes.into_iter().map(|((kind, class), tally)| (kind, class, tally)).collect();
        Account { sizes, sent: sums.sent.into_iter().collect(), late, ..account }
    }
}
