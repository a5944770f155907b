//! Totals by source line and by call, over all ranks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use dunlin_trace::Line;
use dunlin_trace::account::Account;
use dunlin_trace::format::{Kind, Site};
use serde::Serialize;

use crate::words;

/// Lines beyond these, which took least time, share a row for each call.
const MOST_LINES: usize = 2000;
const LONGEST_NAME: usize = 160;

/// A call from one line, or from all.
#[derive(Clone, Default, Serialize)]
pub struct Row {
    pub call: String,
    /// Such as `solver.c:12`.
    pub place: String,
    pub function: Option<String>,
    pub file: Option<String>,
    #[serde(flatten)]
    pub totals: Site,
    /// How many ranks called it.
    pub ranks: u64,
    pub collective_waits: u64,
    /// The rank that those waits were most for.
    pub last_to_come: Option<u32>,
}

impl Row {
    /// Such as `MPI_Recv at solver.c:12`.
    pub fn title(&self) -> String {
        format!("{} at {}", self.call, self.place)
    }

    pub fn kind(&self) -> Kind {
        Kind::from_number(self.totals.kind as u16)
    }

    pub fn waiting(&self) -> u64 {
        self.totals.late.sum + self.collective_waits
    }

    /// Its time less its waits.
    pub fn working(&self) -> u64 {
        self.totals.calls.sum.saturating_sub(self.waiting())
    }
}

pub struct Lines {
    /// With the longest first.
    pub rows: Vec<Row>,
    /// By account and site.
    numbers: Vec<Vec<usize>>,
}

impl Lines {
    pub fn new(accounts: &[Account]) -> Lines {
        let mut times: HashMap<(&str, &Line), u64> = HashMap::new();
        for site in accounts.iter().flat_map(|account| &account.sites) {
            *times.entry((&site.call, &site.line)).or_default() += site.totals.calls.sum;
        }
        let mut order: Vec<_> = times.into_iter().collect();
        order.sort_unstable_by_key(|&(key, time)| (Reverse(time), key));

        let (mut rows, mut row_of, mut rest) = (Vec::new(), HashMap::new(), HashMap::new());
        for (position, ((call, line), _)) in order.into_iter().enumerate() {
            let mut add = |place: &str, line: &Line| {
                let short = |text: &str| words::shortened(text, LONGEST_NAME);
                let (function, file) = (line.function.as_deref().map(short), line.file.as_deref().map(short));
                rows.push(Row { call: call.into(), place: short(place), function, file, ..Row::default() });
                rows.len() - 1
            };
            let row = match position {
                ..MOST_LINES => add(&line.to_string(), line),
                _ => *rest.entry(call).or_insert_with(|| add("other lines", &Line::default())),
            };
            row_of.insert((call, line), row);
        }
        let mut last_caller = vec![None; rows.len()];
        let mut numbers = Vec::new();
        for account in accounts {
            numbers.push(Vec::from_iter(account.sites.iter().map(|site| {
                let row = row_of[&(&*site.call, &site.line)];
                rows[row].totals.merge(&site.totals);
                rows[row].ranks += u64::from(last_caller[row].replace(account.rank) != Some(account.rank));
                row
            })));
        }
        Lines { rows, numbers }
    }

    /// The row of an account's site.
    pub fn of(&self, account: usize, site: usize) -> usize {
        self.numbers[account][site]
    }

    pub fn by_call(&self) -> Vec<Row> {
        let mut calls: BTreeMap<&str, Row> = BTreeMap::new();
        for line in &self.rows {
            let row = calls.entry(&line.call).or_insert_with(|| Row { call: line.call.clone(), ..Row::default() });
            row.totals.merge(&line.totals);
            row.collective_waits += line.collective_waits;
        }
        for numbers in &self.numbers {
            let mut called: Vec<_> = numbers.iter().map(|&row| &*self.rows[row].call).collect();
            called.sort_unstable();
            called.dedup();
            called.into_iter().for_each(|call| _ = calls.entry(call).and_modify(|row| row.ranks += 1));
        }
        let mut rows: Vec<_> = calls.into_values().collect();
        rows.sort_by_key(|row| Reverse(row.totals.calls.sum));
        rows
    }
}
