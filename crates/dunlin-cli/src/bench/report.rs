//! The results, as the ranks report them and as `--json` writes them.

use anyhow::Result;
use dunlin_job::figures::Measured;
use serde::{Deserialize, Serialize};

use crate::library::{BOR, BYTE, INFO_NULL, MAX, Mpi, SUM, TYPE_SHARED, WORLD, place};
use crate::{VERSION, say};

const FORMAT: u32 = 1;
/// Processors with higher numbers are counted as lower ones.
const PROCESSORS: usize = 8192;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Job {
    pub ranks: usize,
    pub nodes: usize,
    /// Some node has more ranks than cores.
    pub crowded: bool,
}

impl Job {
    /// Collective. Also gives the lowest rank of this rank's node.
    pub fn survey(mpi: &Mpi) -> Result<(Self, i32)> {
        let (mut mine, mut all) = ([0_u8; PROCESSORS], [0_u8; PROCESSORS]);
        dunlin_job::machine::allowed_processors()?.into_iter().for_each(|number| mine[number % PROCESSORS] = 1);
        let (mut node, mut neighbours, mut first) = (0, 0, mpi.rank);
        // SAFETY: the buffers have the lengths given.
        unsafe {
            (mpi.split_type)(WORLD, TYPE_SHARED, 0, INFO_NULL, &mut node);
            (mpi.comm_size)(node, &mut neighbours);
            (mpi.bcast)(place(&mut first), 4, BYTE, 0, node);
            (mpi.allreduce)(place(&mut mine), place(&mut all), PROCESSORS as i32, BYTE, BOR, node);
        }
        let cores = all.iter().filter(|&&allowed| allowed == 1).count();
        let cores = dunlin_job::machine::processor_quota().map_or(cores, |quota| quota.min(cores));
        let nodes = mpi.combine(SUM, (first == mpi.rank).into()) as usize;
        let crowded = mpi.combine(MAX, (neighbours as usize > cores).into()) > 0.0;
        Ok((Self { ranks: mpi.size as usize, nodes, crowded }, first))
    }

    pub fn describe(self) -> String {
        let Self { ranks, nodes, crowded } = self;
        let (plural, crowd) =
            (if nodes == 1 { "" } else { "s" }, if crowded { ", with more ranks than cores" } else { "" });
        format!("Dunlin {VERSION}: {ranks} ranks on {nodes} node{plural}{crowd}")
    }
}

/// What joins a pair of ranks.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    Node,
    Network,
}

impl Link {
    pub const ALL: [Self; 2] = [Self::Node, Self::Network];

    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "shared memory",
            Self::Network => "network",
        }
    }
}

/// The median time of one message or call.
#[derive(Serialize, Deserialize)]
pub struct Timing {
    pub test: String,
    /// None where all ranks take part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Link>,
    pub bytes: usize,
    pub microseconds: f64,
}

impl Timing {
    pub fn gigabytes_a_second(&self) -> f64 {
        self.bytes as f64 / self.microseconds / 1e3
    }
}

/// How one way of sharing out work fared.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub scenario: String,
    pub method: String,
    pub seconds: f64,
    pub ideal_seconds: f64,
}

impl Outcome {
    pub fn percent_over(&self) -> f64 {
        100.0 * (self.seconds / self.ideal_seconds - 1.0)
    }
}

/// How many of something all ranks get through together.
#[derive(Serialize, Deserialize)]
pub struct Rate {
    pub what: String,
    pub per_second: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Start { steps: usize, job: Job },
    Timing(Timing),
    Outcome(Outcome),
    Rate(Rate),
}

impl Event {
    pub fn tell(self, mpi: &Mpi) -> Result<()> {
        if mpi.rank == 0 { say(serde_json::to_string(&self)? + "\n") } else { Ok(()) }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Start { .. } => String::new(),
            Self::Timing(timing) => timing.test.clone(),
            Self::Outcome(outcome) => outcome.scenario.clone(),
            Self::Rate(_) => "rates".into(),
        }
    }
}

#[derive(Serialize)]
pub struct Report {
    format: u32,
    dunlin: &'static str,
    #[serde(flatten)]
    pub job: Job,
    pub timings: Vec<Timing>,
    pub figures: Measured,
    pub outcomes: Vec<Outcome>,
    pub rates: Vec<Rate>,
}

impl Report {
    pub fn new() -> Self {
        let (job, timings, figures, outcomes, rates) = Default::default();
        Self { format: FORMAT, dunlin: VERSION, job, timings, figures, outcomes, rates }
    }

    pub fn add(&mut self, event: Event) {
        match event {
            Event::Start { job, .. } => self.job = job,
            Event::Timing(timing) => self.timings.push(timing),
            Event::Outcome(outcome) => self.outcomes.push(outcome),
            Event::Rate(rate) => self.rates.push(rate),
        }
    }

    /// A test's timings, by rising size.
    pub fn series(&self, test: &str, link: Option<Link>) -> Vec<&Timing> {
        self.timings.iter().filter(|timing| timing.test == test && timing.link == link).collect()
    }

    /// The outcomes of each scenario. All have the same methods.
    pub fn scenarios(&self) -> impl Iterator<Item = &[Outcome]> + Clone {
        self.outcomes.chunk_by(|a, b| a.scenario == b.scenario)
    }
}

/// A size such as `512`, `8K` or `2M`.
pub fn size_name(bytes: usize) -> String {
    let unit = [(20, "M"), (10, "K")].into_iter().find(|(shift, _)| bytes >> shift > 0);
    unit.map_or(bytes.to_string(), |(shift, letter)| format!("{}{letter}", bytes >> shift))
}

/// About three significant digits.
pub fn number(value: f64) -> String {
    let decimals = if value.is_normal() { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}
