//! The results as one picture.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::messages::{BANDWIDTH, LATENCY, collectives};
use super::report::{Link, Report, Timing, number, size_name};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const FONT: &str = "sans-serif";
const PANEL: (u32, u32) = (520, 340);
const TITLE_HEIGHT: u32 = 40;
/// Okabe and Ito's colours, which people with colour blindness can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];
const GRID: RGBColor = RGBColor(228, 228, 228);
/// The collectives after this many have a block for each rank, and a panel of their own.
const WHOLE_VECTORS: usize = 6;

enum Panel {
    /// Named lines of bytes and values, on logarithmic axes.
    Lines(String, Vec<(String, Vec<(f64, f64)>)>),
    /// Named values, each with its label.
    Bars(String, Vec<(String, f64, String)>),
}

fn panels(report: &Report) -> Vec<Panel> {
    let line = |name: &str, timings: Vec<&Timing>, value: fn(&Timing) -> f64| {
        let mut points: Vec<_> = timings.iter().map(|timing| (timing.bytes as f64, value(timing))).collect();
        // A barrier has no size, and is drawn as a level.
        if let [(0.0, level)] = points[..] {
            points = vec![(8.0, level), (f64::from(8 << 20), level)];
        }
        (!points.is_empty()).then(|| (name.to_owned(), points))
    };
    let pair = |title: &str, test, value| {
        let lines = Link::ALL.map(|link| line(link.name(), report.series(test, Some(link)), value));
        Panel::Lines(title.into(), lines.into_iter().flatten().collect())
    };
    let all = |title: &str, tests: &[&str]| {
        let lines = tests.iter().filter_map(|test| line(test, report.series(test, None), |timing| timing.microseconds));
        Panel::Lines(title.into(), lines.collect())
    };
    let tests: Vec<_> = collectives().collect();
    let mut panels = vec![
        pair("Latency, µs", LATENCY, |timing| timing.microseconds),
        pair("Bandwidth, GB/s", BANDWIDTH, Timing::gigabytes_a_second),
        pair("Message rate, millions a second", BANDWIDTH, |timing| timing.microseconds.recip()),
        all("Ring, µs a step", &tests[..1]),
        all("Collectives on one vector, µs", &tests[1..WHOLE_VECTORS]),
        all("Collectives with a block for each rank, µs", &tests[WHOLE_VECTORS..]),
    ];
    panels.extend(report.scenarios().map(|outcomes| {
        let bars =
            outcomes.iter().map(|it| (it.method.clone(), it.percent_over(), format!("{:+.1}%", it.percent_over())));
        Panel::Bars(format!("Time over the ideal: {}", outcomes[0].scenario), bars.collect())
    }));
    let bars = report.rates.iter().map(|rate| (rate.what.clone(), rate.per_second, number(rate.per_second / 1e6)));
    panels.push(Panel::Bars("Millions a second".into(), bars.collect()));
    panels.retain(|panel| match panel {
        Panel::Lines(_, lines) => !lines.is_empty(),
        Panel::Bars(_, bars) => !bars.is_empty(),
    });
    panels
}

pub fn svg(report: &Report) -> Result<String> {
    let (panels, mut text) = (panels(report), String::new());
    let (rows, columns) = (panels.len().div_ceil(2), panels.len().min(2));
    let size = (PANEL.0 * columns as u32, PANEL.1 * rows as u32 + TITLE_HEIGHT);
    {
        let page = SVGBackend::with_string(&mut text, size).into_drawing_area();
        page.fill(&WHITE)?;
        let (title, body) = page.split_vertically(TITLE_HEIGHT);
        title.draw_text(&report.job.describe(), &(FONT, 20).into_text_style(&title), (16, 14))?;
        for (panel, area) in panels.iter().zip(body.split_evenly((rows, columns))) {
            match panel {
                Panel::Lines(title, lines) => draw_lines(&area, title, lines)?,
                Panel::Bars(title, bars) => draw_bars(&area, title, bars)?,
            }
        }
        page.present()?;
    }
    Ok(text)
}

fn draw_lines(area: &Area, title: &str, lines: &[(String, Vec<(f64, f64)>)]) -> Result<()> {
    let points = || lines.iter().flat_map(|line| &line.1);
    let (least, most) = points().fold((f64::MAX, 0.0), |(least, most), &(_, y)| (y.min(least), y.max(most)));
    let decades = (least.log10().floor() as i32..=most.log10().floor() as i32 + 1).map(|power| 10_f64.powi(power));
    let (decades, widest) = (decades.collect::<Vec<_>>(), points().fold(0.0, |widest, point| point.0.max(widest)));
    let sizes = std::iter::successors(Some(8.0), |bytes| Some(4.0 * bytes)).take_while(|&bytes| bytes <= widest);
    let x = (6.0..1.4 * widest).log_scale().with_key_points(sizes.collect());
    let y = (decades[0]..decades[decades.len() - 1]).log_scale().with_key_points(decades);
    let mut builder = ChartBuilder::on(area);
    builder.caption(title, (FONT, 18)).margin(14).x_label_area_size(40).y_label_area_size(52);
    let mut chart = builder.build_cartesian_2d(x, y)?;
    chart
        .configure_mesh()
        .bold_line_style(GRID)
        .max_light_lines(0)
        .label_style((FONT, 14))
        .x_desc("bytes")
        .x_label_formatter(&|&bytes| size_name(bytes as usize))
        .y_label_formatter(&|value| format!("{value:.*}", (-value.log10()).round() as usize))
        .draw()?;
    for ((name, points), colour) in lines.iter().zip(COLOURS) {
        let style = colour.filled().stroke_width(2);
        let key = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style);
        chart.draw_series(LineSeries::new(points.clone(), style).point_size(2))?.label(name).legend(key);
    }
    let falls = lines[0].1[0].1 > lines[0].1[lines[0].1.len() - 1].1;
    let corner = if falls { SeriesLabelPosition::LowerLeft } else { SeriesLabelPosition::UpperLeft };
    chart.configure_series_labels().position(corner).label_font((FONT, 14)).background_style(WHITE.mix(0.8)).draw()?;
    Ok(())
}

fn draw_bars(area: &Area, title: &str, bars: &[(String, f64, String)]) -> Result<()> {
    const NAMES: i32 = 190;
    const LABELS: i32 = 70;
    const ROW: i32 = 34;
    let area = area.margin(14, 14, 14, 14).titled(title, (FONT, 18))?;
    let scale =
        f64::from(area.dim_in_pixel().0 as i32 - NAMES - LABELS) / bars.iter().fold(1.0, |most, bar| bar.1.max(most));
    let style = |side| (FONT, 15).into_text_style(&area).pos(Pos::new(side, VPos::Center));
    for ((name, value, label), middle) in bars.iter().zip((ROW / 2 + 8..).step_by(ROW as usize)) {
        let end = NAMES + 1 + (value.max(0.0) * scale) as i32;
        area.draw_text(name, &style(HPos::Right), (NAMES - 8, middle))?;
        area.draw(&Rectangle::new([(NAMES, middle - 10), (end, middle + 10)], COLOURS[0].filled()))?;
        area.draw_text(label, &style(HPos::Left), (end + 6, middle))?;
    }
    Ok(())
}
