//! The MPI library that users' programs load, for the commands that run this program as a job's ranks.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use anyhow::Result;
use libloading::Library;

use crate::tree;

/// MPICH's ABI.
pub const WORLD: c_int = 0x4400_0000;
pub const BYTE: c_int = 0x4c00_010d;
pub const DOUBLE: c_int = 0x4c00_080b;
pub const MAX: c_int = 0x5800_0001;
pub const SUM: c_int = 0x5800_0003;
pub const BOR: c_int = 0x5800_0008;
pub const INFO_NULL: c_int = 0x1c00_0000;
pub const TYPE_SHARED: c_int = 1;
pub const IGNORE: Place = std::ptr::without_provenance_mut(1);

/// A buffer, or any other pointer that the library only passes on.
pub type Place = *mut c_void;
pub type TaskFunction = extern "C" fn(Place, Place, c_int, Place) -> c_int;
pub type Handler = extern "C" fn(Place, c_int, c_int, c_int, Place);

macro_rules! functions {
    ($($field:ident $name:ident($($argument:ty),*);)*) => {
        /// The library's functions. An error in a call ends the job, so their results are left out.
        pub struct Mpi {
            pub rank: c_int,
            pub size: c_int,
            $(pub $field: unsafe extern "C" fn($($argument),*),)*
        }

        impl Mpi {
            fn load() -> Result<Self> {
                // SAFETY: the library is Dunlin's own and is never unloaded, and these are its signatures.
                unsafe {
                    let library = Box::leak(Box::new(Library::new(tree::find()?.join("lib/libmpi.so.12"))?));
                    Ok(Self { rank: 0, size: 0, $($field: *library.get(stringify!($name))?,)* })
                }
            }
        }
    };
}

functions! {
    init MPI_Init(Place, Place);
    finalize MPI_Finalize();
    comm_rank MPI_Comm_rank(c_int, &mut c_int);
    comm_size MPI_Comm_size(c_int, &mut c_int);
    split_type MPI_Comm_split_type(c_int, c_int, c_int, c_int, &mut c_int);
    send MPI_Send(Place, c_int, c_int, c_int, c_int, c_int);
    recv MPI_Recv(Place, c_int, c_int, c_int, c_int, c_int, Place);
    isend MPI_Isend(Place, c_int, c_int, c_int, c_int, c_int, &mut c_int);
    irecv MPI_Irecv(Place, c_int, c_int, c_int, c_int, c_int, &mut c_int);
    waitall MPI_Waitall(c_int, *mut c_int, Place);
    sendrecv MPI_Sendrecv(Place, c_int, c_int, c_int, c_int, Place, c_int, c_int, c_int, c_int, c_int, Place);
    barrier MPI_Barrier(c_int);
    bcast MPI_Bcast(Place, c_int, c_int, c_int, c_int);
    gather MPI_Gather(Place, c_int, c_int, Place, c_int, c_int, c_int, c_int);
    scatter MPI_Scatter(Place, c_int, c_int, Place, c_int, c_int, c_int, c_int);
    allgather MPI_Allgather(Place, c_int, c_int, Place, c_int, c_int, c_int);
    alltoall MPI_Alltoall(Place, c_int, c_int, Place, c_int, c_int, c_int);
    reduce MPI_Reduce(Place, Place, c_int, c_int, c_int, c_int, c_int);
    allreduce MPI_Allreduce(Place, Place, c_int, c_int, c_int, c_int);
    reduce_scatter MPI_Reduce_scatter_block(Place, Place, c_int, c_int, c_int, c_int);
    scan MPI_Scan(Place, Place, c_int, c_int, c_int, c_int);
    assign Dunlin_Assign(c_int, *const f64, c_int, *const f64, *mut c_int);
    loop_start Dunlin_Loop_start(i64, i64, c_int, c_int, &mut c_int);
    loop_next Dunlin_Loop_next(&mut c_int, &mut i64, &mut i64, &mut c_int);
    map Dunlin_Map(TaskFunction, Place, Place, i64, c_int, Place, c_int, c_int, c_int, c_int);
    aggregator_create Dunlin_Aggregator_create(Handler, Place, c_int, c_int, &mut c_int);
    push Dunlin_Aggregator_push(c_int, Place, c_int);
    aggregator_free Dunlin_Aggregator_free(&mut c_int);
}

pub fn place<T: ?Sized>(value: &mut T) -> Place {
    std::ptr::from_mut(value).cast()
}

impl Mpi {
    /// Runs `body` as one rank of the job.
    pub fn run(body: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let mut mpi = Self::load()?;
        // SAFETY: they are called as the standard says.
        unsafe {
            (mpi.init)(null_mut(), null_mut());
            (mpi.comm_rank)(WORLD, &mut mpi.rank);
            (mpi.comm_size)(WORLD, &mut mpi.size);
            body(&mpi).map(|()| (mpi.finalize)())
        }
    }

    /// Combines a number from every rank.
    pub fn combine(&self, operation: c_int, mut mine: f64) -> f64 {
        let mut all = 0.0;
        // SAFETY: each buffer is one double.
        unsafe { (self.allreduce)(place(&mut mine), place(&mut all), 1, DOUBLE, operation, WORLD) };
        all
    }

    /// The seconds that the slowest rank takes, when all start together.
    pub fn time(&self, work: impl FnOnce()) -> f64 {
        // SAFETY: it takes no pointer.
        unsafe { (self.barrier)(WORLD) };
        let start = std::time::Instant::now();
        work();
        self.combine(MAX, start.elapsed().as_secs_f64())
    }
}
