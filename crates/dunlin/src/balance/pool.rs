//! The task pool.

use super::agree::{agree, member, together};
use super::post::Post;
pub(crate) use super::results::Results;
use super::results::{child_id, close_record, is_given, open_record};
use super::share::{Chunks, End, Sharer, Stack, Stock};
use super::{Parcel, Site};
use crate::error::{During, Inner};
use crate::{Comm, ErrorKind, Result, Sum};
use dunlin_engine::error;
use std::fmt::Display;
use std::marker::PhantomData;

/// The most tasks between looks at the clock, which then add about a nanosecond to each.
const LONGEST_PIECE: usize = 32;

/// How a [`Pool`]'s tasks reach the ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharing {
    /// The root deals its tasks out. A rank keeps those that it makes, and one that runs out takes a share of another's.
    #[default]
    Stealing,
    /// The root keeps the queue and hands tasks out in order, a few at a time. It works too.
    Master,
}

/// Runs tasks, which may make more tasks, and gathers their results. All ranks use the same settings.
///
/// ```
/// use dunlin::balance::{Pool, Sharing};
///
/// # dunlin::launch(3); dunlin::run(|world| {
/// let halves = Pool::default().sharing(Sharing::Master).run(world, &[4_u32], |size, tasks| {
///     if size > 1 {
///         tasks.add(&(size / 2))?;
///         tasks.add(&(size / 2))?;
///     }
///     Ok::<_, dunlin::Error>(size)
/// })?;
/// assert_eq!(halves, (world.rank() == 0).then(|| vec![4, 2, 2, 1, 1, 1, 1]));
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use = "a pool does nothing until it is run"]
pub struct Pool {
    root: usize,
    sharing: Sharing,
    progress_bar: bool,
}

/// The pool, as a running task sees it.
pub struct Tasks<'a, T>(&'a mut Running, PhantomData<fn(T)>);

impl<T: Parcel> Tasks<'_, T> {
    /// Makes a task, which runs later on some rank.
    #[inline]
    pub fn add(&mut self, task: &T) -> Result<()> {
        self.0.add(|bytes| task.pack(bytes)).during("add")
    }

    /// Lets other ranks take the tasks that wait behind this one. A task that is far longer than most should call it now
    /// and then; it takes about 30 ns when there is nothing to do.
    pub fn poll(&mut self) -> Result<()> {
        self.0.poll().during("poll")
    }
}

/// One rank's part of a run, on tasks as bytes.
pub struct Running {
    sharer: Sharer<Stack>,
    made: u64,
}

impl Running {
    #[inline]
    pub fn add(&mut self, pack: impl FnOnce(&mut Vec<u8>) -> Inner<()>) -> Inner<()> {
        self.sharer.stock.push(child_id(self.sharer.post.comm.rank(), self.made), pack)?;
        self.sharer.progress.iter_mut().for_each(|progress| progress.made += 1);
        self.made += 1;
        Ok(())
    }

    pub fn poll(&mut self) -> Inner<()> {
        self.sharer.poll()
    }
}

/// What a run works on, as bytes.
pub struct Batch<P> {
    /// How many tasks the root has, and how to append one's bytes.
    pub count: usize,
    pub pack: P,
    /// The bytes of a task and of a result, where they are fixed.
    pub sizes: [Option<usize>; 2],
}

impl Pool {
    /// The rank that has the tasks and gets the results. The default is 0.
    pub fn root(self, root: usize) -> Self {
        Self { root, ..self }
    }

    /// The default is [`Sharing::Stealing`].
    pub fn sharing(self, sharing: Sharing) -> Self {
        Self { sharing, ..self }
    }

    /// Whether the root shows progress on its standard error.
    pub fn progress_bar(self, progress_bar: bool) -> Self {
        Self { progress_bar, ..self }
    }

    /// Runs `work` exactly once for each of the root's `tasks`, and for each that those make. Other ranks' `tasks` are
    /// ignored. `work` must not wait for another rank of the pool.
    ///
    /// The root gets the results in the order of one process with a queue: first those of its own tasks, then those of
    /// their children, and so on. Results of type `()` take no memory.
    ///
    /// If a task fails, ranks soon stop starting tasks, and all return an error that names it and its rank.
    #[track_caller]
    pub fn run<T: Parcel, R: Parcel, E: Display>(
        self,
        comm: &Comm,
        tasks: &[T],
        work: impl FnMut(T, &mut Tasks<'_, T>) -> Result<R, E>,
    ) -> Result<Option<Vec<R>>> {
        Site::here("Pool::run").run(|site| self.run_values(comm, site, tasks, work))
    }

    fn run_values<T: Parcel, R: Parcel, E: Display>(
        self,
        comm: &Comm,
        site: Site,
        tasks: &[T],
        mut work: impl FnMut(T, &mut Tasks<'_, T>) -> Result<R, E>,
    ) -> Inner<Option<Vec<R>>> {
        let pack = |index: usize, bytes: &mut Vec<u8>| tasks[index].pack(bytes);
        let batch = Batch { count: tasks.len(), pack, sizes: [T::SIZE, R::SIZE] };
        let (count, results) = self.run_bytes(comm, site, Ok(batch), |task, result, running| {
            let outcome = work(T::unpack(task)?, &mut Tasks(running, PhantomData));
            outcome.map_err(|cause| error!(Other, "{cause}"))?.pack(result)
        })?;
        let unpack = || match R::SIZE {
            Some(0) => (0..count).map(|_| R::unpack(&[])).collect(),
            _ => results.iter().map(R::unpack).collect(),
        };
        (comm.rank() == self.root).then(unpack).transpose()
    }

    /// Collective. Checks the settings, and whatever else the caller has `checked`.
    pub(crate) fn agree<T>(self, comm: &Comm, checked: Inner<T>, sizes: [Option<usize>; 2]) -> Inner<T> {
        let [task, result] = sizes.map(|size| size.map_or(-1, |size| size as i64));
        let flags = self.sharing as i64 | i64::from(self.progress_bar) << 1;
        let same = [
            ("the root", self.root as i64),
            ("the flags", flags),
            ("a task's size", task),
            ("a result's size", result),
        ];
        agree(
            comm,
            checked.and_then(|it| member(ErrorKind::Root, "root", self.root as i128, comm.size()).map(|_| it)),
            &same,
        )
    }

    /// `work` appends a task's result to its second argument. Returns how many tasks ran on all ranks, and on the root
    /// their results, unless those are empty.
    pub(crate) fn run_bytes(
        self,
        comm: &Comm,
        site: Site,
        batch: Inner<Batch<impl Fn(usize, &mut Vec<u8>) -> Inner<()>>>,
        mut work: impl FnMut(&[u8], &mut Vec<u8>, &mut Running) -> Inner<()>,
    ) -> Inner<(u64, Results)> {
        let (given, sizes) = batch.as_ref().map_or((0, [None; 2]), |batch| (batch.count, batch.sizes));
        let mut running = self.start(comm, site, batch, sizes)?;
        let (mut task, mut records, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        let (mut total, mut done, keeps_results) = (0, 0, sizes[1] != Some(0));
        while let Some(piece) = running.sharer.next_piece(std::mem::take(&mut done))? {
            while done < piece
                && let Some(id) = running.sharer.stock.pop(&mut task)
            {
                let (record, made) = (keeps_results.then(|| open_record(&mut records, id)), running.made);
                if let Err(cause) = work(&task, &mut records, &mut running) {
                    let (name, rank) =
                        (if is_given(id) { format!("task {id}") } else { "a created task".into() }, comm.rank());
                    outcome = Err(error!(Other, "{name} failed on rank {rank}: {cause}"));
                    running.sharer.stop()?;
                }
                record.into_iter().for_each(|place| close_record(&mut records, place, running.made - made));
                done += 1;
            }
            total += done as u64;
        }

        let _call = site.mark();
        together(comm, outcome)?;
        let total = comm.all_reduce(&total, Sum)?;
        running.sharer.progress.iter_mut().for_each(|progress| progress.finish(total));
        let results = keeps_results.then(|| Results::gather(comm, self.root, records, given, running.made));
        Ok((total, results.transpose()?.unwrap_or_default()))
    }

    fn start(
        self,
        comm: &Comm,
        site: Site,
        batch: Inner<Batch<impl Fn(usize, &mut Vec<u8>) -> Inner<()>>>,
        sizes: [Option<usize>; 2],
    ) -> Inner<Running> {
        let _call = site.mark();
        let master = (self.sharing == Sharing::Master).then_some((self.root, Chunks::Timed));
        let hands = if master.is_some() { 1 } else { comm.size() };
        let deal = |Batch { count, pack, .. }: Batch<_>| {
            let pack: &dyn Fn(usize, &mut Vec<u8>) -> Inner<()> = &pack;
            let (count, mut stacks) = (if comm.rank() == self.root { count } else { 0 }, vec![Stack::default(); hands]);
            (0..count)
                .rev()
                .try_for_each(|index| stacks[index % hands].push(index as u64, |bytes| pack(index, bytes)))?;
            Ok((count, stacks))
        };
        let (count, mut stacks) = self.agree(comm, batch.and_then(deal), sizes)?;
        let mut stock = Stack::default();
        if hands == 1 {
            stock = stacks.remove(0);
        } else {
            let own = (comm.rank() == self.root).then(|| std::mem::take(&mut stacks[self.root]));
            let messages: Vec<_> = stacks.into_iter().map(|mut stack| stack.give(stack.len(), End::Far)).collect();
            stock.put(comm.scatter_v(&messages, self.root)?, End::Far);
            stock = own.unwrap_or(stock);
        }
        let mut sharer = Sharer::new(Post::new(comm, site)?, stock, master, LONGEST_PIECE);
        if self.progress_bar {
            sharer.show_progress(self.root, count);
        }
        Ok(Running { sharer, made: 0 })
    }
}

/// Runs `work` on each of rank 0's `tasks`, on some rank, and gives rank 0 the results in order. See [`Pool::run`].
///
/// ```
/// # dunlin::launch(3); dunlin::run(|world| {
/// let words = ["12", "7", "40"].map(String::from);
/// if let Some(numbers) = dunlin::balance::map(world, &words, |word| word.parse::<u32>())? {
///     assert_eq!(numbers, [12, 7, 40]);
/// }
/// # Ok(()) });
/// ```
#[track_caller]
pub fn map<T: Parcel, R: Parcel, E: Display>(
    comm: &Comm,
    tasks: &[T],
    mut work: impl FnMut(T) -> Result<R, E>,
) -> Result<Option<Vec<R>>> {
    Site::here("map").run(|site| Pool::default().run_values(comm, site, tasks, |task, _| work(task)))
}
