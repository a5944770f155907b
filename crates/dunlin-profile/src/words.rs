//! Figures and names as people read them.

/// With three significant digits, in the largest of `units` that it reaches.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds as f64, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

pub fn number(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// Such as `1 rank` or `2,048 ranks`.
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// Such as `rank 2` or `ranks 0 to 5, 7 and 9`. They ascend.
pub fn ranks(ranks: &[u32]) -> String {
    const MOST_PARTS: usize = 6;
    let runs = ranks.chunk_by(|rank, next| rank + 1 == *next);
    let mut runs = runs.flat_map(|run| run.chunks(if run.len() == 2 { 1 } else { run.len() }));
    let name = |run: &[u32]| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    };
    let mut parts: Vec<_> = runs.by_ref().take(MOST_PARTS).map(name).collect();
    parts.extend(Some(runs.flatten().count()).filter(|&rest| rest > 0).map(|rest| format!("{rest} more")));
    let last = parts.pop().unwrap_or_default();
    let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
    if parts.is_empty() { format!("{noun} {last}") } else { format!("{noun} {} and {last}", parts.join(", ")) }
}

pub fn capitalized(text: &str) -> String {
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

/// Keeps the ends of a name that is too long to show, such as a C++ template's.
pub fn shortened(text: &str, most: usize) -> String {
    match text.len() > most {
        true => {
            let (head, tail) = (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
            format!("{}…{}", &text[..head], &text[tail..])
        }
        false => text.into(),
    }
}

#[test]
fn figures_read_well() {
    assert_eq!([7, 999_600, 12_340_000, 4_000_000_000_000].map(time), ["7 ns", "1.00 ms", "12.3 ms", "4000 s"]);
    assert_eq!([0, 1000, 3 << 29].map(size), ["0 B", "0.98 KiB", "1.50 GiB"]);
    assert_eq!(count(10_002_003, "call"), "10,002,003 calls");
    assert_eq!([ranks(&[2]), ranks(&[0, 1, 2, 7, 8])], ["rank 2", "ranks 0 to 2, 7 and 8"]);
    assert_eq!(ranks(&[0, 2, 4, 6, 8, 10, 12, 14]), "ranks 0, 2, 4, 6, 8, 10 and 2 more");
}
