//! Prints what the cost model predicts for each algorithm over TCP on links of a given rate, as lines of
//! `algorithm microseconds`, with `*` after its choice. `benchmarks/links` compares that with measurements.

use dunlin_coll::sim::Case;
use dunlin_coll::{Collective, Figures, Tuning};
use std::error::Error;

const USAGE: &str = "usage: link_model COLLECTIVE RANKS PER_NODE PER_CORE BYTES MEGABITS";

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let [name, ranks, per_node, per_core, bytes, megabits] = &words[..] else { return Err(USAGE.into()) };
    let collective = Collective::ALL.into_iter().find(|known| known.name() == name).ok_or(USAGE)?;
    let case = Case::new(collective, ranks.parse()?, per_node.parse()?, bytes.parse()?);
    let mut tuning = Tuning::default();
    tuning.figures = Figures { network_rate: megabits.parse::<f64>()? / 8000.0, ..Figures::tcp() };
    for estimate in (Case { ranks_per_core: per_core.parse()?, ..case }).estimates(0, &tuning) {
        println!("{} {:.1}{}", estimate.algorithm, estimate.nanoseconds / 1e3, if estimate.chosen { " *" } else { "" });
    }
    Ok(())
}
