//! Every `DUNLIN_*` variable.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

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
/// Read by the compiler wrappers: the Fortran compiler.
pub const FC: &str = "DUNLIN_FC";
/// Read by the launcher: the command that logs in to other hosts.
pub const SSH: &str = "DUNLIN_SSH";
/// Set by the launcher: its own path, for `MPI_Comm_spawn` to start.
pub const LAUNCHER: &str = "DUNLIN_LAUNCHER";
/// Read by the launcher, or by rank 0 under another: the file of the machine's [figures](crate::figures).
pub const FIGURES: &str = "DUNLIN_FIGURES";
/// Names the error handler that the predefined communicators start with.
pub const INITIAL_ERRHANDLER: &str = "DUNLIN_INITIAL_ERRHANDLER";
/// The values of that setting, with the default first.
pub const ERRHANDLERS: [&str; 3] = ["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"];
/// Set by `mpiexec --check`.
pub const CHECK: &str = "DUNLIN_CHECK";
/// Chooses the transport.
pub const TRANSPORT: &str = "DUNLIN_TRANSPORT";

const PREFIX: &str = "DUNLIN_";
/// It has no prefix, since other launchers read it too.
const UNIVERSE_SIZE: &str = "MPIEXEC_UNIVERSE_SIZE";
const CONNECT_TIMEOUT: &str = "DUNLIN_CONNECT_TIMEOUT";
/// Job scripts that were written for MPICH set these. Each gives way to the setting that it stands for.
const ALIASES: [(&str, &str); 1] = [("MPIR_CVAR_CH4_COMM_CONNECT_TIMEOUT", CONNECT_TIMEOUT)];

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

const TABLE: [Setting; 13] = [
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
    Setting {
        name: TRANSPORT,
        expected: "auto, tcp or ofi",
        apply: |settings, value| parse_transport(value).map(|choice| settings.transport = choice),
    },
    Setting {
        name: "DUNLIN_INTERFACE",
        expected: "a list of interfaces or networks, such as eth0,10.1.0.0/16",
        apply: |settings, value| parse_interfaces(value).map(|list| settings.interfaces = list),
    },
    Setting {
        name: "DUNLIN_PORTS",
        expected: "a range of ports from 1 to 65535, such as 50000-50999",
        apply: |settings, value| parse_ports(value).map(|ports| settings.ports = Some(ports)),
    },
    Setting {
        name: "DUNLIN_HOST_TIMEOUT",
        expected: "a whole number of seconds, from 2 to 86400",
        apply: |settings, value| {
            let seconds = value.parse().ok().filter(|seconds| (2..=86_400).contains(seconds));
            seconds.map(|seconds| settings.host_timeout = Duration::from_secs(seconds))
        },
    },
    Setting {
        name: CONNECT_TIMEOUT,
        expected: "a whole number of seconds, from 1",
        apply: |settings, value| {
            let seconds = value.parse().ok().filter(|&seconds| seconds > 0);
            seconds.map(|seconds| settings.connect_timeout = Duration::from_secs(seconds))
        },
    },
    Setting {
        name: INITIAL_ERRHANDLER,
        expected: "mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return",
        apply: |settings, value| {
            let index = ERRHANDLERS.iter().position(|name| name.eq_ignore_ascii_case(value));
            index.map(|index| settings.initial_errhandler = index)
        },
    },
    Setting {
        name: UNIVERSE_SIZE,
        expected: "a number of processes, from 1",
        apply: |settings, value| {
            value.parse().ok().filter(|&size: &i32| size > 0).map(|size| settings.universe_size = Some(size as u32))
        },
    },
    Setting {
        name: "DUNLIN_DROP_IN",
        expected: "on or off",
        apply: |settings, value| parse_switch(value).map(|on| settings.drop_in = on),
    },
    Setting {
        name: CHECK,
        expected: "on or off",
        apply: |settings, value| parse_switch(value).map(|on| settings.check = on),
    },
    Setting {
        name: "DUNLIN_DEADLOCKS",
        expected: "on or off",
        apply: |settings, value| parse_switch(value).map(|on| settings.deadlocks = on),
    },
    Setting {
        name: "DUNLIN_FANOUT",
        expected: "a number of hosts, from 1 to 1024",
        apply: |settings, value| {
            value.parse().ok().filter(|hosts| (1..=1024).contains(hosts)).map(|hosts| settings.fanout = hosts)
        },
    },
];

#[derive(Debug, thiserror::Error)]
#[error("{name} is {value:?}, but must be {expected}")]
pub struct SettingsError {
    name: &'static str,
    value: String,
    expected: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransportChoice {
    /// Shared memory within a node, and the best network between nodes.
    Auto,
    /// TCP between all ranks.
    Tcp,
    /// libfabric between all ranks.
    Ofi,
}

/// The settings that the library and the launcher read.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Unexpected bytes that a rank holds before it makes senders wait.
    pub eager_budget: usize,
    /// Whether a rank may read another's memory directly.
    pub cross_memory: bool,
    pub transport: TransportChoice,
    /// Names of interfaces, and networks such as `10.1.0.0/16`. Empty allows all.
    pub interfaces: Vec<String>,
    /// The ports that ranks may listen on.
    pub ports: Option<RangeInclusive<u16>>,
    /// How long a host may be silent before it counts as lost.
    pub host_timeout: Duration,
    /// How long `MPI_Comm_connect` waits for an accept.
    pub connect_timeout: Duration,
    pub universe_size: Option<u32>,
    /// A place in [`ERRHANDLERS`].
    pub initial_errhandler: usize,
    /// How many hosts the launcher starts from each one.
    pub fanout: usize,
    /// Whether the launcher makes programs that were built against another MPI load Dunlin.
    pub drop_in: bool,
    /// Whether a deadlock ends the job.
    pub deadlocks: bool,
    /// Whether ranks look for the faults that are costly to find.
    pub check: bool,
    algorithms: Vec<(&'static str, String)>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            eager_budget: 256 << 20,
            cross_memory: true,
            transport: TransportChoice::Auto,
            interfaces: Vec::new(),
            ports: None,
            host_timeout: Duration::from_secs(15),
            connect_timeout: Duration::from_secs(120),
            universe_size: None,
            initial_errhandler: 0,
            fanout: 32,
            drop_in: true,
            deadlocks: true,
            check: false,
            algorithms: Vec::new(),
        }
    }
}

impl Settings {
    pub fn from_env() -> Result<Settings, SettingsError> {
        Settings::from_variables(std::env::vars_os())
    }

    /// Reads variables by name and value. An empty value stands for the default.
    pub fn from_variables<T: AsRef<OsStr>>(all: impl IntoIterator<Item = (T, T)>) -> Result<Settings, SettingsError> {
        let mut settings = Settings::default();
        let is_set = |(name, value): &(T, T)| may_be_setting(name.as_ref()) && !value.as_ref().is_empty();
        let mut all: Vec<_> = all.into_iter().filter(is_set).collect();
        all.sort_by_key(|(name, _)| alias(name.as_ref()).is_none());
        for (name, value) in &all {
            let (alias, value) = (alias(name.as_ref()), value.as_ref().display().to_string());
            let name = alias.map_or_else(|| name.as_ref().to_string_lossy(), |(_, name)| name.into());
            let names = |collective: &&str| name.strip_prefix(PREFIX) == Some(&collective.to_ascii_uppercase());
            if let Some(&Setting { name, expected, apply }) = TABLE.iter().find(|setting| setting.name == name) {
                let name = alias.map_or(name, |(alias, _)| alias);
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

pub fn may_be_setting(variable: &OsStr) -> bool {
    variable.as_encoded_bytes().starts_with(PREFIX.as_bytes()) || variable == UNIVERSE_SIZE || alias(variable).is_some()
}

fn alias(variable: &OsStr) -> Option<(&'static str, &'static str)> {
    ALIASES.into_iter().find(|(alias, _)| variable == *alias)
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

fn parse_transport(text: &str) -> Option<TransportChoice> {
    match text.to_ascii_lowercase().as_str() {
        "auto" => Some(TransportChoice::Auto),
        "tcp" => Some(TransportChoice::Tcp),
        "ofi" => Some(TransportChoice::Ofi),
        _ => None,
    }
}

fn parse_interfaces(text: &str) -> Option<Vec<String>> {
    let is_valid = |item: &&str| match item.split_once('/').map(|(address, bits)| (address.parse(), bits.parse())) {
        Some((Ok(IpAddr::V4(_)), Ok(0..=32u8)) | (Ok(IpAddr::V6(_)), Ok(0..=128))) => true,
        Some(_) => false,
        None => !item.is_empty() && !item.contains(char::is_whitespace),
    };
    text.split(',').map(|item| Some(item.trim()).filter(is_valid).map(String::from)).collect()
}

fn parse_ports(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?).filter(|ports| *ports.start() > 0 && !ports.is_empty())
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
    fn the_network_can_be_narrowed() {
        assert_eq!(with("DUNLIN_TRANSPORT", "tcp").unwrap().transport, TransportChoice::Tcp);
        assert_eq!(with("DUNLIN_INTERFACE", "eth0, fd00::/64").unwrap().interfaces, ["eth0", "fd00::/64"]);
        assert_eq!(with("DUNLIN_PORTS", "5000:5009").unwrap().ports, Some(5000..=5009));
        assert!(["eth0,", "10.0.0.0/33", "net/8"].iter().all(|value| with("DUNLIN_INTERFACE", value).is_err()));
        assert!(["0-9", "9-8", "1-65536"].iter().all(|value| with("DUNLIN_PORTS", value).is_err()));
    }

    #[test]
    fn an_alias_gives_way_to_its_setting() {
        let (alias, name) = ALIASES[0];
        assert_eq!(with(alias, "20").unwrap().connect_timeout.as_secs(), 20);
        assert_eq!(Settings::from_variables([(name, "7"), (alias, "20")]).unwrap().connect_timeout.as_secs(), 7);
        assert!(with(alias, "soon").unwrap_err().to_string().starts_with(alias));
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
