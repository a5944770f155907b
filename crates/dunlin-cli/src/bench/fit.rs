//! From timings to the cost model's figures.
//!
//! In the model a short message takes an overhead at each end and a latency between, and a long one adds its bytes
//! over a rate.

use std::ops::RangeInclusive;

use dunlin_job::figures::Measured;

use super::messages::{BANDWIDTH, LATENCY, OVERHEAD};
use super::report::{Link, Report};

/// The sizes that show each rate. The model takes a message's first MiB to be in the cache.
const CACHED: RangeInclusive<usize> = 32 << 10..=1 << 20;
const UNCACHED: RangeInclusive<usize> = 1 << 20..=usize::MAX;
/// Over a loopback the sender does the receiver's work too, so its time can be more than half of the whole.
const MOST_OVERHEAD: f64 = 0.45;

/// Where ranks share cores, times are those of the scheduler and not of the links, so there are no figures.
pub fn figures(report: &Report) -> Measured {
    if report.job.crowded {
        return Measured::default();
    }
    let [(node_overhead, node_latency), (network_overhead, network_latency)] =
        Link::ALL.map(|link| short_message(report, link).unzip());
    let peak = report.series(BANDWIDTH, Some(Link::Network)).iter().map(|it| it.gigabytes_a_second()).reduce(f64::max);
    Measured {
        node_overhead,
        node_latency,
        cache_rate: copy_rate(report, CACHED),
        memory_rate: copy_rate(report, UNCACHED),
        network_overhead,
        network_latency,
        network_rate: peak.and_then(Measured::rounded),
    }
}

/// The overhead and the latency.
fn short_message(report: &Report, link: Link) -> Option<(f64, f64)> {
    let nanoseconds = |test| Some(1e3 * report.series(test, Some(link)).first()?.microseconds);
    let whole = nanoseconds(LATENCY)?;
    let overhead = nanoseconds(OVERHEAD)?.min(whole * MOST_OVERHEAD).max(1.0);
    Measured::rounded(overhead).zip(Measured::rounded(whole - 2.0 * overhead))
}

/// The inverse of the slope of time over size, by least squares.
fn copy_rate(report: &Report, sizes: RangeInclusive<usize>) -> Option<f64> {
    let series = report.series(LATENCY, Some(Link::Node));
    let points =
        series.iter().filter(|it| sizes.contains(&it.bytes)).map(|it| (it.bytes as f64, 1e3 * it.microseconds));
    let mean = points.clone().map(|(bytes, _)| bytes).sum::<f64>() / points.clone().count() as f64;
    let spread: f64 = points.clone().map(|(bytes, _)| (bytes - mean).powi(2)).sum();
    let rise: f64 = points.map(|(bytes, time)| (bytes - mean) * time).sum();
    Measured::rounded(spread / rise).filter(|_| rise > 0.0)
}

#[cfg(test)]
mod tests {
    use super::super::report::Timing;
    use super::*;

    #[test]
    fn the_figures_of_a_modelled_machine_come_back() {
        let mut report = Report::new();
        let mut add = |test: &str, link, bytes, nanoseconds: f64| {
            report.timings.push(Timing { test: test.into(), link: Some(link), bytes, microseconds: nanoseconds / 1e3 });
        };
        for bytes in [0, 32 << 10, 512 << 10, 2 << 20, 8 << 20] {
            let cached = bytes.min(1 << 20);
            add(LATENCY, Link::Node, bytes, 100.0 + cached as f64 / 30.0 + (bytes - cached) as f64 / 12.0);
            add(LATENCY, Link::Network, bytes, 3000.0 + bytes as f64 / 2.5);
            add(BANDWIDTH, Link::Network, bytes, 1.0 + bytes as f64 / 2.5);
        }
        add(OVERHEAD, Link::Node, 8, 15.0);
        add(OVERHEAD, Link::Network, 8, 400.0);
        let values: Vec<_> = figures(&report).lines().lines().map(|line| line[19..28].trim().to_owned()).collect();
        assert_eq!(values, ["15", "70", "30", "12", "400", "2200", "2.5"]);
        report.job.crowded = true;
        assert_eq!(figures(&report), Measured::default());
    }
}
