//! Draws where the hybrid Allgather wins and loses against the other five classic algorithms, in the simulator.
//!
//!     cargo run -p dunlin-coll --example hybrid_plot > docs/hybrid-allgather.svg

use dunlin_coll::sim::{Case, time};
use dunlin_coll::{Collective, Tuning};
use std::error::Error;

const RIVALS: [(&str, &str); 5] = [
    ("ring", "Ring"),
    ("bruck", "Bruck"),
    ("recursive_doubling", "RD"),
    ("neighbor_exchange", "NE"),
    ("sparbit", "Sparbit"),
];
const PER_NODE: usize = 8;
const RANKS: [usize; 9] = [16, 24, 32, 48, 64, 96, 100, 128, 256];
const SIZES: [(usize, &str); 9] = [
    (8, "8 B"),
    (64, "64 B"),
    (256, "256 B"),
    (1 << 10, "1 KiB"),
    (4 << 10, "4 KiB"),
    (16 << 10, "16 KiB"),
    (64 << 10, "64 KiB"),
    (256 << 10, "256 KiB"),
    (1 << 20, "1 MiB"),
];
const CELL: (usize, usize) = (76, 40);
const MARGIN: (usize, usize) = (80, 96);

/// The best rival's time over the hybrid's, and that rival.
fn compare(ranks: usize, bytes: usize) -> Result<(f64, &'static str), Box<dyn Error>> {
    let simulate = |name| -> Result<f64, Box<dyn Error>> {
        let mut tuning = Tuning::default();
        tuning.force(Collective::Allgather, name)?;
        Ok(time(&Case::new(Collective::Allgather, ranks, PER_NODE, bytes), &tuning)?.nanoseconds)
    };
    let mut best = (f64::INFINITY, "");
    for (name, label) in RIVALS {
        let time = simulate(name)?;
        best = if time < best.0 { (time, label) } else { best };
    }
    Ok((best.0 / simulate("hybrid")?, best.1))
}

/// Blue for a win and orange for a loss, at full strength at a factor of two.
fn fill(ratio: f64) -> String {
    let (colour, strength) =
        (if ratio > 1.0 { [66, 146, 220] } else { [240, 140, 50] }, ratio.log2().abs().min(1.0).sqrt());
    let [red, green, blue] = colour.map(|full: u8| (247.0 + (f64::from(full) - 247.0) * strength) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn text(x: usize, y: usize, size: usize, anchor: &str, words: &str) {
    println!(r#"<text x="{x}" y="{y}" font-size="{size}" text-anchor="{anchor}">{words}</text>"#);
}

fn main() -> Result<(), Box<dyn Error>> {
    let (right, bottom) = (MARGIN.0 + SIZES.len() * CELL.0, MARGIN.1 + RANKS.len() * CELL.1);
    let (width, height, figures) = (right + 20, bottom + 76, Tuning::default().figures);
    println!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif">"#);
    println!(r#"<rect width="{width}" height="{height}" fill="white"/>"#);
    text(20, 28, 17, "start", "Simulated: the hybrid Allgather against the best of the other five");
    text(
        20,
        50,
        12,
        "start",
        "Each cell names the best rival and gives its time over the hybrid's. Blue: the hybrid wins. Orange: it loses.",
    );
    let (latency, rate) = (figures.network_latency / 1e3, figures.network_rate);
    text(
        20,
        68,
        12,
        "start",
        &format!("{PER_NODE} ranks on a node, which share one link of {latency} µs and {rate} GB/s."),
    );
    text(MARGIN.0 - 10, MARGIN.1 - 4, 12, "end", "ranks");
    for (row, ranks) in RANKS.into_iter().enumerate() {
        let y = MARGIN.1 + row * CELL.1;
        text(MARGIN.0 - 10, y + 24, 12, "end", &ranks.to_string());
        for (column, (bytes, _)) in SIZES.into_iter().enumerate() {
            let (x, (ratio, rival)) = (MARGIN.0 + column * CELL.0, compare(ranks, bytes)?);
            println!(
                r#"<rect x="{x}" y="{y}" width="{}" height="{}" fill="{}"/>"#,
                CELL.0 - 2,
                CELL.1 - 2,
                fill(ratio)
            );
            text(x + CELL.0 / 2, y + 17, 13, "middle", &format!("{ratio:.2}"));
            text(x + CELL.0 / 2, y + 31, 10, "middle", rival);
        }
    }
    for (column, (_, label)) in SIZES.into_iter().enumerate() {
        text(MARGIN.0 + column * CELL.0 + CELL.0 / 2, bottom + 16, 12, "middle", label);
    }
    text((MARGIN.0 + right) / 2, bottom + 38, 12, "middle", "bytes from each rank");
    text(20, bottom + 62, 11, "start", "RD: Recursive Doubling. NE: Neighbor Exchange.");
    println!("</svg>");
    Ok(())
}
