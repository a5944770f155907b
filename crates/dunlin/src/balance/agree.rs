//! Failing on all ranks or on none, so that one rank's bad argument leaves no other waiting.

use crate::error::Inner;
use crate::{Comm, ErrorKind, Max, Min};
use dunlin_engine::{Error, error};

pub fn one_sided(comm: &Comm) -> Inner<()> {
    comm.remote_size().map_or(Ok(()), |_| Err(error!(Comm, "the communicator is an intercommunicator")))
}

/// If any rank failed, gives all the error of the lowest that did.
pub fn together<T>(comm: &Comm, outcome: Inner<T>) -> Inner<T> {
    let first = comm.all_reduce(&if outcome.is_ok() { comm.size() } else { comm.rank() }, Min)?;
    if first == comm.size() {
        return outcome;
    }
    let mut text =
        outcome.err().map_or(Vec::new(), |error| [&[error.class() as u8], error.to_string().as_bytes()].concat());
    comm.broadcast_v(&mut text, first)?;
    Err(Error::new(ErrorKind::ALL[usize::from(text[0])], String::from_utf8_lossy(&text[1..])))
}

/// Goes on only if every rank has `checked` its arguments with success, and all give the same `values`.
pub fn agree<T>(comm: &Comm, checked: Inner<T>, values: &[(&str, i64)]) -> Inner<T> {
    one_sided(comm)?;
    let mine = values.iter().flat_map(|&(_, value)| [value, !value]).chain([checked.is_err().into()]);
    let greatest = comm.all_reduce(&mine.collect::<Vec<_>>(), Max)?;
    if greatest.ends_with(&[1]) {
        let rank = comm.rank();
        return together(comm, checked.map_err(|error| Error::new(error.class(), format!("{error}, on rank {rank}"))));
    }
    let mut ranges = values.iter().zip(greatest.as_chunks().0).map(|(&(name, _), &[most, least])| (name, !least, most));
    match ranges.find(|(_, least, most)| least != most) {
        Some((name, least, most)) => {
            Err(error!(NotSame, "the ranks disagree on {name}: it is both {least} and {most}"))
        }
        None => checked,
    }
}

/// Checks an argument that is a rank.
pub fn member(class: ErrorKind, name: impl std::fmt::Display, rank: i128, ranks: usize) -> Inner<usize> {
    let outside = || Error::new(class, format!("{name} is {rank}, but the ranks are 0 to {}", ranks.saturating_sub(1)));
    usize::try_from(rank).ok().filter(|&rank| rank < ranks).ok_or_else(outside)
}
