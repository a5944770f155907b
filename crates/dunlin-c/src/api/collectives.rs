//! Collective communication. One body serves a collective's blocking, nonblocking and persistent forms.

use super::info::check_hints;
use super::{Form, enter};
use crate::args::{Address, Comm, Counts, Handle, Handles, OpHandle, Request, TypeHandle, is_special};
use crate::fault::{Result, fault};
use crate::objects::types::{aliased, buffer, check_apart, item_count, plain_bytes};
use dunlin_data::Buffer;
use dunlin_engine::{Collective, CollectiveCall, Data, Mpi, Roles, RootArg};

const NOTHING: Buffer = Buffer::contiguous(std::ptr::null_mut(), 0);

/// A blocking call gives the null request.
fn launch(mut mpi: Mpi, form: Form, call: CollectiveCall) -> Result<Request> {
    Ok(match form {
        // SAFETY: the buffers follow the roles, and the C caller promises that they are valid.
        Form::Blocking => unsafe { mpi.collective(call).map(|()| Request::NULL)? },
        // SAFETY: likewise, until the request completes.
        Form::Nonblocking => unsafe { mpi.icollective(call)?.into() },
        Form::Persistent(info) => {
            check_hints(info)?;
            mpi.collective_init(call)?.into()
        }
    })
}

fn begin(comm: Comm, collective: Collective, root: RootArg, in_place: bool) -> Result<(Mpi, Roles)> {
    let mpi = enter()?;
    let roles = mpi.roles(comm.id()?, collective, root, in_place)?;
    Ok((mpi, roles))
}

/// One side of a collective whose blocks have one size.
#[derive(Clone, Copy)]
struct Even(Address, i64, TypeHandle);

impl Even {
    /// The arguments are not looked at unless the side counts on this rank.
    fn buffer(self, blocks: Option<usize>) -> Result<Buffer> {
        let (Self(address, count, datatype), Some(blocks)) = (self, blocks) else { return Ok(NOTHING) };
        match count.checked_mul(blocks as i64) {
            Some(total) => buffer(address, if count < 0 { count } else { total }, datatype),
            None => Err(fault!(Count, "{blocks} blocks of {count} items do not fit in 63 bits")),
        }
    }
}

fn even_sides(roles: &Roles, send: Even, receive: Even) -> Result<(Buffer, Buffer)> {
    let (input, output) = (send.buffer(roles.send)?, receive.buffer(roles.receive)?);
    if send.0.start == receive.0.start && send.2 == receive.2 && !input.is_empty() && !output.is_empty() {
        return Err(aliased(send.0.start));
    }
    check_apart(&input, &output)?;
    Ok((input, output))
}

/// One side of a `v` or `w` form.
#[derive(Clone, Copy)]
struct Varied(Address, Counts, Counts, Types);

#[derive(Clone, Copy)]
enum Types {
    /// Displacements count its extents.
    One(TypeHandle),
    /// Displacements count bytes.
    Each(Handles<TypeHandle>),
}

impl Varied {
    /// Each block is shown to `inspect` on the way.
    fn data(self, blocks: Option<usize>, mut inspect: impl FnMut(&Buffer) -> Result<()>) -> Result<Data> {
        let (Self(address, counts, places, types), Some(blocks)) = (self, blocks) else { return Ok(Data::default()) };
        if let Types::One(datatype) = types
            && let Some(size) = datatype.dense_size()
            && let Some((first, total)) = back_to_back(counts.read(blocks)?.zip(places.read(blocks)?))
            && plain_bytes(address, total, datatype).is_some()
        {
            let whole = buffer(address.offset((first as isize).wrapping_mul(size as isize)), total, datatype)?;
            inspect(&whole)?;
            return Ok(Data::with_sizes(whole, counts.read(blocks)?.map(|count| count as usize * size)));
        }
        let scale = match types {
            Types::One(datatype) => datatype
                .dense_size()
                .map_or_else(|| datatype.committed().map(|it| it.extent()), |size| Ok(size as isize))?,
            Types::Each(_) => 1,
        };
        let block = |(index, (count, place)): (usize, (i64, i64))| {
            let datatype = match types {
                _ if count == 0 => return Ok(NOTHING),
                Types::One(datatype) => datatype,
                Types::Each(types) => types.first(blocks)?.get(index),
            };
            // Only a `w` form's displacements can be addresses from `MPI_BOTTOM`.
            if is_special(address.start) && (address.is_in_place() || matches!(types, Types::One(_))) {
                buffer(address, count, datatype)?;
            }
            let block = buffer(address.offset((place as isize).wrapping_mul(scale)), count, datatype)?;
            inspect(&block).map(|()| block)
        };
        counts.read(blocks)?.zip(places.read(blocks)?).enumerate().map(block).collect()
    }
}

/// The first displacement and the total count, if each of these (count, displacement)s starts where the last ends.
#[inline]
pub(super) fn back_to_back(mut blocks: impl Iterator<Item = (i64, i64)>) -> Option<(i64, i64)> {
    let (count, first) = blocks.next().filter(|block| block.0 >= 0)?;
    let follow = |end: i64, (count, place): (i64, i64)| end.checked_add(count).filter(|_| count >= 0 && place == end);
    Some((first, blocks.try_fold(first.checked_add(count)?, follow)?.checked_sub(first)?))
}

fn is_scatter(collective: Collective) -> bool {
    matches!(collective, Collective::Scatter | Collective::Scatterv)
}

fn even(form: Form, collective: Collective, send: Even, receive: Even, root: RootArg, comm: Comm) -> Result<Request> {
    let in_place = if is_scatter(collective) { receive.0 } else { send.0 }.is_in_place();
    let (mpi, roles) = begin(comm, collective, root, in_place)?;
    let (send, receive) = even_sides(&roles, send, receive)?;
    launch(mpi, form, CollectiveCall { roles, send: send.into(), receive: receive.into(), reduction: None })
}

/// A collective between this rank's `own` block and `all` ranks' blocks.
fn half_varied(
    form: Form,
    collective: Collective,
    own: Even,
    all: Varied,
    root: RootArg,
    comm: Comm,
) -> Result<Request> {
    let (mpi, roles) = begin(comm, collective, root, own.0.is_in_place())?;
    let (own_blocks, blocks) =
        if is_scatter(collective) { (roles.receive, roles.send) } else { (roles.send, roles.receive) };
    let own = own.buffer(own_blocks)?;
    let (all, own) = (all.data(blocks, |block| check_apart(&own, block))?, own.into());
    let (send, receive) = if is_scatter(collective) { (all, own) } else { (own, all) };
    launch(mpi, form, CollectiveCall { roles, send, receive, reduction: None })
}

fn varied(form: Form, collective: Collective, send: Varied, receive: Varied, comm: Comm) -> Result<Request> {
    let (mpi, roles) = begin(comm, collective, RootArg::None, send.0.is_in_place())?;
    // Comparing all blocks with all would take quadratic time. One is enough to catch a buffer passed twice.
    let mut sample = None;
    let send = send.data(roles.send, |block| {
        sample.get_or_insert_with(|| block.clone());
        Ok(())
    })?;
    let sample = sample.unwrap_or(NOTHING);
    let receive = receive.data(roles.receive, |block| check_apart(&sample, block))?;
    launch(mpi, form, CollectiveCall { roles, send, receive, reduction: None })
}

pub fn barrier(form: Form, comm: Comm) -> Result<Request> {
    let (mpi, roles) = begin(comm, Collective::Barrier, RootArg::None, false)?;
    launch(mpi, form, CollectiveCall { roles, send: Data::default(), receive: Data::default(), reduction: None })
}

pub fn bcast(
    form: Form,
    data: Address,
    count: i64,
    datatype: TypeHandle,
    root: RootArg,
    comm: Comm,
) -> Result<Request> {
    let (mpi, roles) = begin(comm, Collective::Bcast, root, false)?;
    let receive = Even(data, count, datatype).buffer(roles.receive)?.into();
    launch(mpi, form, CollectiveCall { roles, send: Data::default(), receive, reduction: None })
}

/// The root argument of a collective that may have one.
macro_rules! root {
    () => {
        RootArg::None
    };
    ($root:ident) => {
        $root
    };
}

macro_rules! even_collectives {
    ($($name:ident: $collective:ident $($root:ident)?,)*) => {$(
        pub fn $name(
            form: Form, send: Address, send_count: i64, send_type: TypeHandle,
            receive: Address, count: i64, datatype: TypeHandle, $($root: RootArg,)? comm: Comm,
        ) -> Result<Request> {
            let (send, receive) = (Even(send, send_count, send_type), Even(receive, count, datatype));
            even(form, Collective::$collective, send, receive, root!($($root)?), comm)
        }
    )*};
}

even_collectives! {
    gather: Gather root,
    scatter: Scatter root,
    allgather: Allgather,
    alltoall: Alltoall,
    neighbor_allgather: NeighborAllgather,
    neighbor_alltoall: NeighborAlltoall,
}

macro_rules! varied_gathers {
    ($($name:ident: $collective:ident $($root:ident)?,)*) => {$(
        pub fn $name(
            form: Form, send: Address, count: i64, send_type: TypeHandle,
            receive: Address, counts: Counts, places: Counts, datatype: TypeHandle, $($root: RootArg,)? comm: Comm,
        ) -> Result<Request> {
            let (own, all) = (Even(send, count, send_type), Varied(receive, counts, places, Types::One(datatype)));
            half_varied(form, Collective::$collective, own, all, root!($($root)?), comm)
        }
    )*};
}

varied_gathers! {
    gatherv: Gatherv root,
    allgatherv: Allgatherv,
    neighbor_allgatherv: NeighborAllgatherv,
}

pub fn scatterv(
    form: Form,
    send: Address,
    counts: Counts,
    places: Counts,
    send_type: TypeHandle,
    receive: Address,
    count: i64,
    datatype: TypeHandle,
    root: RootArg,
    comm: Comm,
) -> Result<Request> {
    let (own, all) = (Even(receive, count, datatype), Varied(send, counts, places, Types::One(send_type)));
    half_varied(form, Collective::Scatterv, own, all, root, comm)
}

macro_rules! varied_exchanges {
    ($($name:ident: $collective:ident $variant:ident($types:ty),)*) => {$(
        pub fn $name(
            form: Form, send: Address, send_counts: Counts, send_places: Counts, send_types: $types,
            receive: Address, counts: Counts, places: Counts, types: $types, comm: Comm,
        ) -> Result<Request> {
            let send = Varied(send, send_counts, send_places, Types::$variant(send_types));
            varied(form, Collective::$collective, send, Varied(receive, counts, places, Types::$variant(types)), comm)
        }
    )*};
}

varied_exchanges! {
    alltoallv: Alltoallv One(TypeHandle),
    alltoallw: Alltoallv Each(Handles<TypeHandle>),
    neighbor_alltoallv: NeighborAlltoallv One(TypeHandle),
    neighbor_alltoallw: NeighborAlltoallv Each(Handles<TypeHandle>),
}

fn reduction(
    form: Form,
    collective: Collective,
    (send, receive): (Even, Even),
    op: OpHandle,
    root: RootArg,
    comm: Comm,
) -> Result<Request> {
    let (mpi, roles) = begin(comm, collective, root, send.0.is_in_place())?;
    let mut used = roles;
    // The first rank of an exclusive scan gets nothing, and needs no room for it.
    if collective == Collective::Exscan && roles.send.is_some() && mpi.comm_rank(comm.id()?)? == 0 {
        used.receive = roles.receive.filter(|_| !receive.0.start.is_null());
    }
    let (input, output) = even_sides(&used, send, receive)?;
    let reduction = if roles.send.or(roles.receive).is_some() { Some(op.on(send.2)?) } else { None };
    launch(mpi, form, CollectiveCall { roles, send: input.into(), receive: output.into(), reduction })
}

macro_rules! reductions {
    ($($name:ident: $collective:ident $($root:ident)?,)*) => {$(
        pub fn $name(
            form: Form, send: Address, receive: Address, count: i64, datatype: TypeHandle, op: OpHandle,
            $($root: RootArg,)? comm: Comm,
        ) -> Result<Request> {
            let sides = (Even(send, count, datatype), Even(receive, count, datatype));
            reduction(form, Collective::$collective, sides, op, root!($($root)?), comm)
        }
    )*};
}

reductions! {
    reduce: Reduce root,
    allreduce: Allreduce,
    scan: Scan,
    exscan: Exscan,
    reduce_scatter_block: ReduceScatterBlock,
}

pub fn reduce_scatter(
    form: Form,
    send: Address,
    receive: Address,
    counts: Counts,
    datatype: TypeHandle,
    op: OpHandle,
    comm: Comm,
) -> Result<Request> {
    let (mpi, roles) = begin(comm, Collective::ReduceScatter, RootArg::None, send.is_in_place())?;
    let (rank, ranks) = (mpi.comm_rank(comm.id()?)?, mpi.comm_size(comm.id()?)?);
    let counts = counts.read(ranks as usize)?;
    let total =
        counts.clone().try_fold(0, |total: i64, count| item_count(count).map(|_| total.saturating_add(count)))?;
    let own = if roles.send.is_some() { counts.clone().nth(rank as usize).unwrap_or(0) } else { total };
    let (input, output) =
        (Even(send, total, datatype).buffer(roles.send.and(Some(1)))?, buffer(receive, own, datatype)?);
    check_apart(&input, &output)?;
    let (size, reduction) = (datatype.size()?, Some(op.on(datatype)?));
    let receive = Data::with_sizes(output, counts.map(|count| count as usize * size));
    launch(mpi, form, CollectiveCall { roles, send: input.into(), receive, reduction })
}
