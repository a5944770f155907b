//! Every `DUNLIN_*` variable.

use std::ffi::OsStr;

/// Set by the launcher: the job's id, in hexadecimal.
pub const JOB: &str = "DUNLIN_JOB";
/// Set by the launcher: the process's rank.
pub const RANK: &str = "DUNLIN_RANK";
/// Set by the launcher, for scripts: the number of ranks.
pub const SIZE: &str = "DUNLIN_SIZE";
/// Read by the compiler wrappers: the C compiler.
pub const CC: &str = "DUNLIN_CC";
/// Read by the compiler wrappers: the C++ compiler.
pub const CXX: &str = "DUNLIN_CXX";

const PREFIX: &str = "DUNLIN_";

/// Each has a variable, such as `DUNLIN_ALLGATHER`, that names its algorithm.
const COLLECTIVES: [&str; 17] = [
    "allgather",
    "allgatherv",
    "allreduce",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "barrier",
    "bcast",
    "exscan",
    "gather",
    "gatherv",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_block",
    "scan",
    "scatter",
    "scatterv",
];

struct Setting {
    name: &'static str,
    expected: &'static str,
    apply: fn(&mut Settings, &str) -> Option<()>,
}

const TABLE: [Setting; 2] = [
    Setting {
        name: "DUNLIN_EAGER_BUDGET",
        expected: "a number of bytes, such as 65536, 64K, 256M or 1G",
        apply: |settings, value| parse_bytes(value).map(|bytes| settings.eager_budget = bytes),
    },
    Setting {
        name: "DUNLIN_CROSS_MEMORY",
        expected: "on or off",
        apply: |settings, value| parse_switch(value).map(|on| settings.cross_memory = on),
    },
];

#[derive(Debug, thiserror::Error)]
#[error("{name} is {value:?}, but must be {expected}")]
pub struct SettingsError {
    name: &'static str,
    value: String,
    expected: &'static str,
}

/// The settings that the library reads.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Unexpected bytes that a rank holds before it makes senders wait.
    pub eager_budget: usize,
    /// Whether a rank may read another's memory directly.
    pub cross_memory: bool,
    algorithms: Vec<(&'static str, String)>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { eager_budget: 256 << 20, cross_memory: true, algorithms: Vec::new() }
    }
}

impl Settings {
    pub fn from_env() -> Result<Settings, SettingsError> {
        Settings::from_variables(std::env::vars_os())
    }

    /// Reads variables by name and value. An empty value stands for the default.
    pub fn from_variables<T: AsRef<OsStr>>(all: impl IntoIterator<Item = (T, T)>) -> Result<Settings, SettingsError> {
        let mut settings = Settings::default();
        for (name, value) in all {
            let (name, value) = (name.as_ref(), value.as_ref());
            if !name.as_encoded_bytes().starts_with(PREFIX.as_bytes()) || value.is_empty() {
                continue;
            }
            let (name, value) = (name.to_string_lossy(), value.display().to_string());
            let names = |collective: &&str| name.strip_prefix(PREFIX) == Some(&collective.to_ascii_uppercase());
            if let Some(&Setting { name, expected, apply }) = TABLE.iter().find(|setting| setting.name == name) {
                apply(&mut settings, &value).ok_or(SettingsError { name, value, expected })?;
            } else if let Some(collective) = COLLECTIVES.into_iter().find(names) {
                settings.algorithms.push((collective, value));
            }
        }
        Ok(settings)
    }

    /// The algorithm that the user chose for a collective, such as `"allgather"`. The caller checks the name.
    pub fn algorithm(&self, collective: &str) -> Option<&str> {
        self.algorithms.iter().find(|(name, _)| *name == collective).map(|(_, algorithm)| algorithm.as_str())
    }
}

fn parse_bytes(text: &str) -> Option<usize> {
    let (digits, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match suffix {
        "" => 0,
        "K" | "k" => 10,
        "M" | "m" => 20,
        "G" | "g" => 30,
        _ => return None,
    };
    digits.parse::<usize>().ok()?.checked_mul(1 << shift)
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "on" | "yes" | "true" => Some(true),
        "0" | "off" | "no" | "false" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings, SettingsError> {
        Settings::from_variables([(name, value)])
    }

    #[test]
    fn values_are_read() {
        assert_eq!(with("DUNLIN_EAGER_BUDGET", "").unwrap().eager_budget, 256 << 20);
        assert_eq!(with("DUNLIN_EAGER_BUDGET", "64K").unwrap().eager_budget, 65536);
        assert!(!with("DUNLIN_CROSS_MEMORY", "off").unwrap().cross_memory);
        let settings = with("DUNLIN_ALLGATHER", "ring").unwrap();
        assert_eq!((settings.algorithm("allgather"), settings.algorithm("allgatherv")), (Some("ring"), None));
    }

    #[test]
    fn a_bad_value_is_named() {
        for value in ["-1", "1.5G", "M", "12X", "99999999999999G"] {
            let error = with("DUNLIN_EAGER_BUDGET", value).unwrap_err().to_string();
            assert!(error.starts_with(&format!("DUNLIN_EAGER_BUDGET is \"{value}\"")), "{error}");
        }
        assert!(with("DUNLIN_CROSS_MEMORY", "maybe").is_err());
    }
}
