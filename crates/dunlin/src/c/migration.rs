//! Rebalancing.

use super::entry::Entry;
use super::plans::write_ints;
use crate::balance::agree::{agree, together};
use crate::balance::migration::{exchange, records};
use crate::error::Inner;
use crate::{Sum, balance};
use dunlin_c::addon::{Address, Array, Comm, FromC, Result, length};
use dunlin_engine::error;

pub fn rebalance(
    entry: Entry,
    count: i32,
    time: Array<f64>,
    speed: f64,
    tolerance: f64,
    dest: Array<i32>,
    newcount: Array<i32>,
    comm: Comm,
) -> Result<()> {
    entry.on(comm, |comm| {
        let _call = entry.site().mark();
        let times =
            length("count", count).and_then(|count| dest.check(count).and(newcount.check(1)).and(time.read(count)));
        let destinations = balance::rebalance(comm, agree(comm, times.map_err(Into::into), &[])?, speed, tolerance)?;
        let mut counts = vec![0_usize; comm.size()];
        destinations.iter().for_each(|&rank| counts[rank] += 1);
        let arriving = comm.reduce_scatter(&counts, Sum)?[0];
        let too_many = |_| error!(ValueTooLarge, "this rank would have {arriving} items, which newcount cannot hold");
        Ok(newcount.write([arriving.try_into().map_err(too_many)?]).and(write_ints(&dest, &destinations))?)
    })
}

/// A rank's items, back to back.
struct Cargo {
    sendbuf: Address,
    /// Where each starts, and then where the last ends.
    bounds: Vec<usize>,
    dest: Array<i32>,
    recvbuf: Array<u8>,
    /// In bytes.
    capacity: usize,
}

/// Returns how many items and bytes this rank has afterwards. No rank writes unless all have room.
fn ship(entry: Entry, comm: &crate::Comm, cargo: Inner<Cargo>, size: Option<usize>) -> Inner<(usize, usize)> {
    let _call = entry.site().mark();
    let Cargo { sendbuf, bounds, dest, recvbuf, capacity } = agree(comm, cargo, &[])?;
    // SAFETY: it is the call's own argument.
    let given = unsafe { Array::from_c(sendbuf.start, entry.abi, "sendbuf") };
    let source = if sendbuf.is_in_place() { recvbuf } else { given };
    let count = bounds.len() - 1;
    let read = || Inner::Ok((source.read(bounds[count])?, dest.read(count)?));
    let (bytes, ranks) = read().unwrap_or_default();
    let item = |index: usize| &bytes[bounds[index]..bounds[index + 1]];
    let arrived = exchange(comm, read().map(|_| ranks.iter().map(|&rank| rank.into())), size, |index, bytes| {
        bytes.extend_from_slice(item(index));
        Ok(())
    })?;

    let staying = (0..count).filter(|&index| ranks[index] as usize == comm.rank()).map(item);
    let items: Vec<_> = staying.chain(records(&arrived)).collect();
    let (count, all, rank) = (items.len(), items.concat(), comm.rank());
    let room = match all.len() {
        len if len > capacity => Err(error!(
            Truncate,
            "rank {rank} gets {count} items of {len} bytes in all, but has room for {capacity} bytes"
        )),
        len => recvbuf.check(len).map_err(Into::into),
    };
    together(comm, room)?;
    recvbuf.write(all.iter().copied())?;
    Ok((count, all.len()))
}

pub fn migrate(
    entry: Entry,
    sendbuf: Address,
    count: i32,
    size: i32,
    dest: Array<i32>,
    recvbuf: Array<u8>,
    capacity: i32,
    newcount: Array<i32>,
    comm: Comm,
) -> Result<()> {
    let cargo = || {
        let (count, size, capacity) = (length("count", count)?, length("size", size)?, length("capacity", capacity)?);
        newcount.check(1)?;
        Ok(Cargo {
            sendbuf,
            bounds: (0..=count).map(|index| index * size).collect(),
            dest,
            recvbuf,
            capacity: capacity * size,
        })
    };
    write_ints(&newcount, &[entry.on(comm, |comm| ship(entry, comm, cargo(), Some(size as usize)))?.0])
}

pub fn migrate_varied(
    entry: Entry,
    sendbuf: Address,
    count: i32,
    sizes: Array<i32>,
    dest: Array<i32>,
    recvbuf: Array<u8>,
    capacity: i64,
    newbytes: Array<i64>,
    comm: Comm,
) -> Result<()> {
    let cargo = || {
        let mut bounds = vec![0];
        for (index, &size) in sizes.read(length("count", count)?)?.iter().enumerate() {
            let negative = |_| error!(Arg, "sizes[{index}] is {size}, which is negative");
            bounds.push(bounds[index] + usize::try_from(size).map_err(negative)?);
        }
        newbytes.check(1)?;
        Ok(Cargo { sendbuf, bounds, dest, recvbuf, capacity: length("capacity", capacity)? })
    };
    newbytes.write([entry.on(comm, |comm| ship(entry, comm, cargo(), None))?.1 as i64])
}
