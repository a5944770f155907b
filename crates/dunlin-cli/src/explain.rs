//! `dunlin explain`: what each algorithm of a collective would cost, and which one the model chooses.

use std::io::Write;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use dunlin_coll::sim::{self, Case};
use dunlin_coll::{Collective, Tuning};
use dunlin_job::figures::Measured;

const MAX_RANKS: i64 = 1 << 20;
const MAX_BYTES: u64 = 1 << 34;

#[derive(clap::Args)]
pub struct Explain {
    /// The collective; a neighbourhood one runs on a ring
    #[arg(ignore_case = true, value_parser = collective_parser())]
    collective: Collective,
    /// Ranks in the communicator
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_RANKS))]
    ranks: u32,
    /// Ranks on each node [default: all on one]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    per_node: Option<u32>,
    /// Cores on each node [default: one for each rank]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    cores: Option<u32>,
    /// Bytes of one block, or of the whole vector in a bcast, reduce, allreduce or scan
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u64).range(..=MAX_BYTES))]
    bytes: u64,
}

fn collective_parser() -> impl TypedValueParser<Value = Collective> {
    PossibleValuesParser::new(Collective::ALL.map(Collective::name)).try_map(|name| {
        Collective::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(&name)).ok_or("no such collective")
    })
}

impl Explain {
    pub fn run(self) -> Result<()> {
        self.write(&mut std::io::stdout())
    }

    fn write(&self, out: &mut impl Write) -> Result<()> {
        let Self { collective, ranks, bytes, .. } = *self;
        let per_node = self.per_node.unwrap_or(ranks).min(ranks);
        let ranks_per_core = per_node.div_ceil(self.cores.unwrap_or(per_node));
        let case =
            Case { ranks_per_core, ..Case::new(collective, ranks as usize, per_node as usize, bytes.try_into()?) };
        let (mut tuning, name) = (Tuning::default(), collective.name());
        tuning.figures = Measured::from_env()?.over(tuning.figures);

        writeln!(out, "{name}: ranks {ranks}, per node {per_node}, per core {ranks_per_core}, bytes {bytes}\n")?;
        let mut row = |[mark, algorithm, steps, bytes, predicted, simulated]: [&str; 6]| {
            writeln!(out, "{mark:2}{algorithm:22}{steps:>7}{bytes:>21}{predicted:>14}{simulated:>14}")
        };
        row(["", "algorithm", "steps", "bytes between nodes", "predicted µs", "simulated µs"])?;
        let microseconds = |nanoseconds: f64| format!("{:.2}", nanoseconds / 1e3);
        let mut too_large = false;
        for (estimate, (_, forced)) in case.estimates(0, &tuning).into_iter().zip(tuning.each_forced(collective)) {
            let timing = sim::time(&case, &forced);
            too_large |= timing.is_err();
            let [steps, bytes, simulated] = timing.map_or(["-"; 3].map(String::from), |timing| {
                [timing.steps.to_string(), timing.bytes_between_nodes.to_string(), microseconds(timing.nanoseconds)]
            });
            let mark = if estimate.chosen { "*" } else { "" };
            row([mark, estimate.algorithm, &steps, &bytes, &microseconds(estimate.nanoseconds), &simulated])?;
        }
        writeln!(out, "\n* is the model's choice. DUNLIN_{}=algorithm forces another.", name.to_uppercase())?;
        if too_large {
            writeln!(out, "- has too many ranks or steps to simulate.")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::Parser;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        explain: Explain,
    }

    fn explain(words: &str) -> Result<String> {
        let mut out = Vec::new();
        Command::try_parse_from(["explain"].into_iter().chain(words.split(' ')))?.explain.write(&mut out)?;
        Ok(String::from_utf8(out)?)
    }

    #[test]
    fn a_ring_crosses_each_link_with_every_block_but_one() {
        let table = explain("Allgather --ranks 64 --per-node 8 --bytes 65536").unwrap();
        let ring: Vec<_> =
            table.lines().find(|line| line.contains(" ring ")).unwrap()[2..].split_whitespace().collect();
        assert_eq!(ring[..3], ["ring", "63", &(8 * 63 * 65536).to_string()]);
    }

    #[test]
    fn every_collective_has_one_choice() {
        for name in Collective::ALL.map(Collective::name) {
            for options in ["--ranks 1", "--ranks 7 --per-node 3 --bytes 0", "--ranks 8 --cores 2"] {
                let table = explain(&format!("{name} {options}")).unwrap();
                assert_eq!(table.lines().filter(|line| line.starts_with('*') && !line.contains("choice")).count(), 1);
                assert!(!table.contains("NaN") && !table.contains("inf"), "{table}");
            }
        }
    }

    #[test]
    fn bad_arguments_are_named() {
        assert!(explain("allgatter --ranks 4").unwrap_err().to_string().contains("reduce_scatter_block"));
        assert!(explain("bcast --ranks 0").unwrap_err().to_string().contains("--ranks"));
    }
}
