//! Sentences about ranks, and folding those that say the same into one line.

use std::collections::HashMap;
use std::fmt::{Display, Write};

use super::Member;

/// Stands for a peer in a sentence. [`printable`] keeps it out of users' text.
pub const PEER: char = '\0';
/// The most characters of a name, and the most items of a list.
const LONGEST_NAME: usize = 200;
const LISTED: usize = 12;
/// Fewer ranks than this with different peers are clearer on lines of their own.
const CROWD: usize = 3;

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Sentence {
    pub rank: u32,
    pub text: String,
    /// One for each [`PEER`].
    pub peers: Vec<Member>,
}

/// What some ranks have in common.
pub struct Fold {
    pub ranks: Vec<u32>,
    pub text: String,
}

/// Users' text, of bounded length and without control characters.
pub fn printable(text: impl Display) -> String {
    let escaped =
        |letter: char| if letter.is_control() { letter.escape_default().collect() } else { letter.to_string() };
    text.to_string().chars().take(LONGEST_NAME).map(escaped).collect()
}

/// As in `1 byte` or `2 bytes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = if items.len() > LISTED { ", ..." } else { "" };
    items.take(LISTED).collect::<Vec<_>>().join(", ") + more
}

/// As in `rank 3` or `ranks 0-2, 5`. They are in order.
pub fn ranks(ranks: &[u32]) -> String {
    let span = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let spans: Vec<_> = ranks.chunk_by(|one, next| one + 1 == *next).map(span).collect();
    let total = if spans.len() > LISTED { format!(" ({} in all)", ranks.len()) } else { String::new() };
    format!("rank{} {}{total}", if ranks.len() == 1 { "" } else { "s" }, listed(spans.into_iter()))
}

fn member(member: Member) -> String {
    match member.world {
        Some(world) if world == member.rank => format!("rank {world}"),
        Some(world) => format!("rank {} (world rank {world})", member.rank),
        None => format!("rank {} (of another job)", member.rank),
    }
}

/// Names each speaker's peer, in a job of `size` ranks.
fn peers(pairs: &[(u32, Member)], size: u32) -> String {
    let step = |&(rank, peer): &(u32, Member)| peer.world.map(|world| (world + size - rank) % size);
    let common_step = step(&pairs[0]).filter(|&first| pairs.iter().all(|pair| step(pair) == Some(first)));
    let world = if pairs.iter().all(|pair| pair.1.world == Some(pair.1.rank)) { "rank" } else { "world rank" };
    match common_step {
        _ if pairs.iter().all(|pair| pair.1 == pairs[0].1) => member(pairs[0].1),
        Some(0) => "the rank itself".into(),
        Some(1) => format!("the next {world}"),
        Some(step) if step == size - 1 => format!("the previous {world}"),
        _ => {
            let each = pairs.iter().map(|pair| pair.1.world.unwrap_or(pair.1.rank).to_string());
            format!("{world}s {} respectively", listed(each))
        }
    }
}

/// `sentences` are in rank order, and so is the result.
pub fn fold(sentences: &[Sentence], size: u32) -> Vec<Fold> {
    let mut alike = HashMap::<&str, Vec<&Sentence>>::new();
    sentences.iter().for_each(|sentence| alike.entry(&sentence.text).or_default().push(sentence));
    let join = |group: &[&Sentence]| {
        let mut parts = group[0].text.split(PEER);
        let mut text = parts.next().unwrap_or_default().to_owned();
        for (index, part) in parts.enumerate() {
            let pairs: Vec<_> = group.iter().map(|sentence| (sentence.rank, sentence.peers[index])).collect();
            text = text + &peers(&pairs, size) + part;
        }
        let mut ranks: Vec<_> = group.iter().map(|sentence| sentence.rank).collect();
        ranks.dedup();
        Fold { ranks, text }
    };
    let groups = alike.values().flat_map(|group| {
        let is_crowd = group.len() >= CROWD && group.windows(2).all(|pair| pair[0].rank != pair[1].rank);
        group.chunk_by(move |one, next| is_crowd || one.peers == next.peers)
    });
    let mut folds: Vec<_> = groups.map(join).collect();
    folds.sort_by(|one, other| (one.ranks[0], &one.text).cmp(&(other.ranks[0], &other.text)));
    folds
}

/// Adds an indented line for each of the first `most` folds.
pub fn write_folds(report: &mut String, label: &str, folds: &[Fold], most: usize) {
    let (shown, rest) = folds.split_at(most.min(folds.len()));
    for fold in shown {
        let _ = write!(report, "\n  {label}{}: {}", ranks(&fold.ranks), fold.text);
    }
    if !rest.is_empty() {
        let _ = write!(report, "\n  {label}and {}", counted(rest.len(), "more such line"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(size: u32, peer: impl Fn(u32) -> u32) -> Vec<String> {
        let sentence = |rank| Sentence {
            rank,
            text: format!("for {PEER}"),
            peers: vec![Member { rank: peer(rank), world: Some(peer(rank)) }],
        };
        let folds = fold(&(0..size).map(sentence).collect::<Vec<_>>(), size);
        folds.iter().map(|fold| format!("{} {}", ranks(&fold.ranks), fold.text)).collect()
    }

    #[test]
    fn peers_fold_by_their_pattern() {
        assert_eq!(folded(2, |rank| 1 - rank), ["rank 0 for rank 1", "rank 1 for rank 0"]);
        assert_eq!(folded(9, |_| 4), ["ranks 0-8 for rank 4"]);
        assert_eq!(folded(60_000, |rank| (rank + 1) % 60_000), ["ranks 0-59999 for the next rank"]);
        assert_eq!(folded(5, |rank| (rank + 4) % 5), ["ranks 0-4 for the previous rank"]);
        assert_eq!(folded(4, |rank| rank ^ 1), ["ranks 0-3 for ranks 1, 0, 3, 2 respectively"]);
    }

    #[test]
    fn lists_and_names_are_bounded() {
        assert_eq!(ranks(&[0, 1, 2, 5, 7, 8]), "ranks 0-2, 5, 7-8");
        assert!(ranks(&(0..500).map(|half| 2 * half).collect::<Vec<_>>()).ends_with("20, 22, ... (500 in all)"));
        assert_eq!(printable("a\n\u{1b}[2J\0"), "a\\n\\u{1b}[2J\\u{0}");
    }
}
