//! Categories: one for each subject, below one that holds them all.

use super::{Result, at, check_initialized, controls, count, counters, events, give_text, index_of};
use crate::args::{Array, Text, length};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Messages = 1,
    Collectives,
    Network,
    Waiting,
}

/// The root, and then each [`Subject`].
const CATEGORIES: [(&str, &str); 5] = [
    ("dunlin", "All of Dunlin's variables and events."),
    ("messages", "Point-to-point messages and requests."),
    ("collectives", "Communicators and collective operations."),
    ("network", "The network between nodes."),
    ("waiting", "What a rank does while it waits."),
];

/// The places in `subjects` of those that are the category's.
fn members(category: i32, subjects: impl Iterator<Item = Subject>) -> Result<Vec<i32>> {
    at(&CATEGORIES, category)?;
    Ok((0..).zip(subjects).filter(|&(_, subject)| subject as i32 == category).map(|(index, _)| index).collect())
}

fn children(category: i32) -> Result<Vec<i32>> {
    at(&CATEGORIES, category)?;
    Ok(if category == 0 { (1..CATEGORIES.len() as i32).collect() } else { Vec::new() })
}

fn give_indices(found: Vec<i32>, room: i32, indices: Array<i32>) -> Result<()> {
    Ok(indices.write(found.into_iter().take(length("len", room)?))?)
}

pub fn t_category_get_num() -> Result<usize> {
    count(&CATEGORIES)
}

/// The categories never change.
pub fn t_category_changed() -> Result<i32> {
    check_initialized().map(|()| 0)
}

pub fn t_category_get_index(name: Text) -> Result<usize> {
    index_of(name, CATEGORIES.iter().map(|category| category.0))
}

pub fn t_category_get_info(
    index: i32,
    name: Text,
    name_room: Array<i32>,
    description: Text,
    description_room: Array<i32>,
) -> Result<(usize, usize, usize)> {
    let category = at(&CATEGORIES, index)?;
    give_text(category.0, name, name_room)?;
    give_text(category.1, description, description_room)?;
    Ok((
        members(index, controls::subjects())?.len(),
        members(index, counters::subjects())?.len(),
        children(index)?.len(),
    ))
}

pub fn t_category_get_num_events(index: i32) -> Result<usize> {
    Ok(members(index, events::subjects())?.len())
}

pub fn t_category_get_categories(index: i32, room: i32, indices: Array<i32>) -> Result<()> {
    give_indices(children(index)?, room, indices)
}

pub fn t_category_get_cvars(index: i32, room: i32, indices: Array<i32>) -> Result<()> {
    give_indices(members(index, controls::subjects())?, room, indices)
}

pub fn t_category_get_pvars(index: i32, room: i32, indices: Array<i32>) -> Result<()> {
    give_indices(members(index, counters::subjects())?, room, indices)
}

pub fn t_category_get_events(index: i32, room: i32, indices: Array<i32>) -> Result<()> {
    give_indices(members(index, events::subjects())?, room, indices)
}
