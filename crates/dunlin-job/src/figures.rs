//! The file in which `dunlin bench` leaves a machine's figures for the cost model.
//!
//! Ranks that chose a collective's algorithm from different figures would hang. So one process reads the file, and the
//! figures reach the ranks with the job's description.

use std::ffi::OsStr;
use std::fmt;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use dunlin_coll::Figures;
use serde::{Deserialize, Serialize};

use crate::settings::FIGURES;

const FORMAT: &str = "1";
const RANGE: RangeInclusive<f64> = 1e-3..=1e9;
const MOST_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{FIGURES} is {path:?}: {cause}")]
pub struct FiguresError {
    path: String,
    cause: String,
}

/// The figures that were measured. Times are in nanoseconds, and rates in GB/s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    pub node_overhead: Option<f64>,
    pub node_latency: Option<f64>,
    pub cache_rate: Option<f64>,
    pub memory_rate: Option<f64>,
    pub network_overhead: Option<f64>,
    pub network_latency: Option<f64>,
    pub network_rate: Option<f64>,
}

impl Measured {
    /// Each figure's name, meaning and place.
    fn fields(&mut self) -> [(&'static str, &'static str, &mut Option<f64>); 7] {
        [
            ("node_overhead", "ns at each end of a message within a node", &mut self.node_overhead),
            ("node_latency", "ns of its flight", &mut self.node_latency),
            ("cache_rate", "GB/s for its first MiB", &mut self.cache_rate),
            ("memory_rate", "GB/s for the rest", &mut self.memory_rate),
            ("network_overhead", "ns at each end of a message between nodes", &mut self.network_overhead),
            ("network_latency", "ns of its flight", &mut self.network_latency),
            ("network_rate", "GB/s of a node's link", &mut self.network_rate),
        ]
    }

    /// The built-in figures, with these in place of theirs.
    pub fn over(self, built_in: Figures) -> Figures {
        Figures {
            node_overhead: self.node_overhead.unwrap_or(built_in.node_overhead),
            node_latency: self.node_latency.unwrap_or(built_in.node_latency),
            cache_rate: self.cache_rate.unwrap_or(built_in.cache_rate),
            memory_rate: self.memory_rate.unwrap_or(built_in.memory_rate),
            network_overhead: self.network_overhead.unwrap_or(built_in.network_overhead),
            network_latency: self.network_latency.unwrap_or(built_in.network_latency),
            network_rate: self.network_rate.unwrap_or(built_in.network_rate),
            ..built_in
        }
    }

    /// The nearest value that a file can hold, to four digits.
    pub fn rounded(value: f64) -> Option<f64> {
        format!("{:.3e}", value.clamp(*RANGE.start(), *RANGE.end())).parse().ok().filter(|_| value.is_finite())
    }

    /// Reads the file that `DUNLIN_FIGURES` names, if it names one.
    pub fn from_env() -> Result<Self, FiguresError> {
        Self::read(&std::env::var_os(FIGURES).unwrap_or_default())
    }

    /// An empty path stands for no file.
    pub fn read(path: &OsStr) -> Result<Self, FiguresError> {
        if path.is_empty() {
            return Ok(Self::default());
        }
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        let parsed = match read {
            Err(cause) => Err(cause.to_string()),
            Ok(len) if len as u64 > MOST_BYTES => {
                Err(format!("it has more than {MOST_BYTES} bytes, which is the limit"))
            }
            Ok(_) if bytes.contains(&0) => Err("it is not UTF-8 text".into()),
            Ok(_) => Self::parse(&String::from_utf8_lossy(&bytes)),
        };
        parsed.map_err(|cause| FiguresError { path: Path::new(path).display().to_string(), cause })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let lines =
            text.trim_start_matches('\u{feff}').split_inclusive('\n').flat_map(|line| line.trim_end().split('\r'));
        let entries = (1..).zip(lines).filter_map(|(number, line)| {
            let line = line.split('#').next()?.trim();
            let is_gap = |c: char| c.is_whitespace() || c == '=' || c == ':';
            let (name, value) = line.split_once(is_gap).unwrap_or((line, ""));
            (!line.is_empty())
                .then(|| (number, name.to_lowercase(), value.trim_start_matches(is_gap).trim_matches('"')))
        });
        // A later format may have other names, so this comes first.
        match entries.clone().find(|(_, name, _)| name == "format") {
            Some((.., FORMAT)) => {}
            Some((.., other)) => return Err(format!("it has format {other:?}, but this Dunlin reads format {FORMAT}")),
            None => {
                return Err(format!("it has no line `format = {FORMAT}`; make it with `dunlin bench --figures FILE`"));
            }
        }
        let mut measured = Self::default();
        for (number, name, text) in entries.filter(|(_, name, _)| name != "format") {
            let known = measured.fields().map(|field| field.0).join(", ");
            let place = measured.fields().into_iter().find(|field| field.0 == name);
            let (.., place) = place.ok_or_else(|| format!("line {number}: {name:?} is not one of {known}"))?;
            let value = text.parse().ok().filter(|value| RANGE.contains(value));
            let bad =
                || format!("line {number}: {name} is {text:?}, but must be a number such as 12.5, from 0.001 to 1e9");
            if place.replace(value.ok_or_else(bad)?).is_some() {
                return Err(format!("line {number}: {name} is given twice"));
            }
        }
        Ok(measured)
    }

    /// A line for each figure that was measured.
    pub fn lines(mut self) -> String {
        let line = |(name, meaning, value): (&str, &str, &mut Option<f64>)| {
            Some(format!("{name:16} = {:<9} # {meaning}\n", (*value)?))
        };
        self.fields().into_iter().filter_map(line).collect()
    }
}

/// The file's text.
impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "# From `dunlin bench`. Jobs use this file if {FIGURES} names it.\nformat = {FORMAT}\n{}",
            self.lines()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users keep such files, so this text must stay readable.
    const FORMAT_1: &str = "# From `dunlin bench`. Jobs use this file if DUNLIN_FIGURES names it.\nformat = 1\n\
        node_latency     = 61.5      # ns of its flight\nnetwork_rate     = 3         # GB/s of a node's link\n";

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let measured = Measured { node_latency: Some(61.5), network_rate: Some(3.0), ..Measured::default() };
        assert_eq!(measured.to_string(), FORMAT_1);
        for text in [
            FORMAT_1.into(),
            FORMAT_1.replace('\n', "\r\n"),
            FORMAT_1.replace('\n', "\r"),
            format!("\u{feff}{}", FORMAT_1.to_uppercase().replace(' ', "\t")),
            "format = \"1\"\nnode_latency = \"61.5\"\nnetwork_rate = \"3\"".into(),
            "\n  network_rate:3e0\n\nnode_latency 61.50#fast\nformat=1".into(),
        ] {
            assert_eq!(Measured::parse(&text), Ok(measured), "{text:?}");
        }
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (text, start) in [
            ("", "it has no line `format = 1`"),
            ("colour = 7\nformat = 2", "it has format \"2\", but this Dunlin reads format 1"),
            ("format = 1\r\n\r\nnode_latncy = 7", "line 3: \"node_latncy\" is not one of node_overhead, "),
            ("format = 1\ncache_rate = 1,5", "line 2: cache_rate is \"1,5\", but must be a number"),
            ("format = 1\ncache_rate = 0", "line 2: cache_rate is \"0\""),
            ("format = 1\ncache_rate = nan", "line 2: cache_rate is \"nan\""),
            ("format = 1\ncache_rate = 2\ncache_rate = 2", "line 3: cache_rate is given twice"),
        ] {
            let error = Measured::parse(text).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
