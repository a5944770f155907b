//! Rebalancing an iterative program: choosing which items move, and moving them.

use super::agree::{agree, member};
use super::parcel::{WORD, Words, set_word, word_at};
use super::plan::{check_amount, check_amounts};
use super::{Parcel, Site, reassign};
use crate::error::Inner;
use crate::{Comm, ErrorKind, Max, Ragged, Result, Sum};
use dunlin_engine::error;

/// From the time that each of this rank's items took, chooses few to move. Returns the rank that each belongs on.
///
/// `speed` is this rank's [speed](super::speeds), or 1 if all are equal. The plan is [`reassign`]'s, with the same
/// `tolerance`. If the ranks are already within it, the call costs three short reductions; otherwise rank 0 gathers
/// every item's time.
///
/// ```
/// use dunlin::balance::{migrate, rebalance};
///
/// # dunlin::launch(2); dunlin::run(|world| {
/// let cells = vec![7_u32; [6, 2][world.rank()]];
/// let times = vec![0.5; cells.len()];
/// let cells = migrate(world, cells, &rebalance(world, &times, 1.0, 0.05)?)?;
/// assert_eq!(cells.len(), 4);
/// # Ok(()) });
/// ```
#[track_caller]
pub fn rebalance(comm: &Comm, times: &[f64], speed: f64, tolerance: f64) -> Result<Vec<usize>> {
    Site::here("rebalance").run(|site| {
        let _call = site.mark();
        let positive = if speed == 0.0 { Err(error!(Arg, "speed is 0, but must be above it")) } else { Ok(()) };
        let amounts = check_amounts("time", times).and(check_amount("speed", speed));
        agree(comm, amounts.and(positive).and(check_amount("tolerance", tolerance)), &[])?;
        let time: f64 = times.iter().sum();
        let [work, speeds] = comm.all_reduce(&[time * speed, speed], Sum)?;
        // The verdict is reduced, so ranks whose tolerances differ still act as one.
        if comm.all_reduce(&u8::from(time > work / speeds * (1.0 + tolerance)), Max)? == 0 {
            return Ok(vec![comm.rank(); times.len()]);
        }

        let costs: Vec<_> = times.iter().map(|time| (time * speed).min(f64::MAX)).collect();
        let (costs, speeds) = (comm.gather_v(&costs, 0)?, comm.gather(&speed, 0)?);
        let mut plan = Ragged::new(Vec::new(), [])?;
        if let Some((costs, speeds)) = costs.zip(speeds) {
            let counts = costs.iter().map(<[_]>::len);
            let owners = counts.clone().enumerate().flat_map(|(rank, count)| std::iter::repeat_n(rank, count));
            plan = Ragged::new(reassign(costs.items(), &speeds, &owners.collect::<Vec<_>>(), tolerance)?, counts)?;
        }
        Ok(comm.scatter_v(&plan, 0)?)
    })
}

/// Sends each item to its destination. Returns those that stay, and then the others by their senders' ranks.
///
/// Items keep their order otherwise, so several arrays that migrate with the same destinations stay in step.
#[track_caller]
pub fn migrate<T: Parcel>(comm: &Comm, items: Vec<T>, destinations: &[usize]) -> Result<Vec<T>> {
    Site::here("migrate").run(|site| {
        let _call = site.mark();
        let checked = match (items.len(), destinations.len()) {
            (count, given) if count != given => Err(error!(Count, "there are {given} destinations for {count} items")),
            _ => Ok(destinations.iter().map(|&rank| rank as i128)),
        };
        let arrived = exchange(comm, checked, T::SIZE, |index, bytes| items[index].pack(bytes))?;
        let staying = items.into_iter().zip(destinations).filter(|&(_, &rank)| rank == comm.rank());
        staying.map(|(item, _)| Ok(item)).chain(records(&arrived).map(T::unpack)).collect()
    })
}

/// Sends the items that leave, as `pack` appends them, and returns the [`records`] of those that arrive.
pub fn exchange(
    comm: &Comm,
    destinations: Inner<impl Iterator<Item = i128>>,
    size: Option<usize>,
    mut pack: impl FnMut(usize, &mut Vec<u8>) -> Inner<()>,
) -> Inner<Vec<u8>> {
    let sort = || {
        let mut outgoing = vec![Vec::new(); comm.size()];
        for (index, rank) in destinations?.enumerate().filter(|&(_, rank)| rank != comm.rank() as i128) {
            let bytes = &mut outgoing[member(ErrorKind::Rank, format_args!("dest[{index}]"), rank, comm.size())?];
            let start = bytes.len();
            bytes.push_word(0);
            pack(index, bytes)?;
            let len = bytes.len() - start - WORD;
            set_word(bytes, start, len as u64);
        }
        Ok(outgoing)
    };
    let outgoing = agree(comm, sort(), &[("the size of an item", size.map_or(-1, |size| size as i64))])?;
    Ok(comm.all_to_all_v(&outgoing)?.into_items())
}

pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        let len = word_at(bytes.split_off(..WORD)?, 0);
        bytes.split_off(..len as usize)
    })
}
