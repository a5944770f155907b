//! Making communicators.

use super::{Comm, Group};
use crate::address::narrow;
use crate::error::{During, Inner};
use crate::{Destination, Result, Tag};
use dunlin_engine::{CommId, ErrorClass, Mpi, Party, error};
use dunlin_trace::hook;

impl Comm {
    /// Wraps the communicator that `make` gives this rank, if it gives one.
    pub(super) fn derive(&self, make: impl FnOnce(&mut Mpi) -> Inner<Option<CommId>>) -> Inner<Option<Self>> {
        // Dropping a `Comm` enters the engine, so none is made where a later step could fail.
        self.permit.enter(|mpi| make(mpi)?.map(|id| Self::new(mpi, id, self.permit)).transpose())
    }

    pub(super) fn derive_for_all(&self, make: impl FnOnce(&mut Mpi) -> Inner<CommId>) -> Inner<Self> {
        self.permit.enter(|mpi| make(mpi).and_then(|id| Self::new(mpi, id, self.permit)))
    }

    /// The same processes and topology, with a channel of their own. A library takes one so that its messages cannot meet
    /// the program's.
    ///
    /// ```
    /// # dunlin::launch(1); dunlin::run(|world| {
    /// let private = world.duplicate()?;
    /// private.send(&1, 0)?;
    /// assert_eq!(world.try_probe(0)?, None);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn duplicate(&self) -> Result<Self> {
        let _call = hook::enter("duplicate");
        self.derive_for_all(|mpi| mpi.dup(self.id)).during("duplicate")
    }

    /// A communicator of this process alone, which is MPI's `MPI_COMM_SELF`. It is not collective.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// assert_eq!(world.alone()?.size(), 1);
    /// # Ok(()) });
    /// ```
    pub fn alone(&self) -> Result<Self> {
        self.derive_for_all(|_| Ok(CommId::SELF)).during("alone")
    }

    /// Puts the ranks that give the same `color` together, in the order of their keys and then of their ranks. Both
    /// numbers are below 2³¹.
    ///
    /// ```
    /// # dunlin::launch(4); dunlin::run(|world| {
    /// let row = world.split(world.rank() / 2, 0)?;
    /// assert_eq!((row.size(), row.rank()), (2, world.rank() % 2));
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn split(&self, color: usize, key: usize) -> Result<Self> {
        let _call = hook::enter("split");
        let split = |mpi: &mut Mpi| {
            let (number, key) = (narrow(ErrorClass::Arg, "color", color)?, narrow(ErrorClass::Arg, "key", key)?);
            mpi.split(self.id, Some(number), key)?
                .ok_or_else(|| error!(Arg, "no rank on the other side gave color {color}"))
        };
        self.derive_for_all(split).during("split")
    }

    /// Puts the ranks that share a machine together.
    ///
    /// ```
    /// # dunlin::launch(2); dunlin::run(|world| {
    /// let leads_its_node = world.split_by_node()?.rank() == 0;
    /// # assert_eq!(leads_its_node, world.rank() == 0);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn split_by_node(&self) -> Result<Self> {
        let _call = hook::enter("split_by_node");
        let lonely = || error!(Arg, "no rank on the other side is on this machine");
        self.derive_for_all(|mpi| mpi.split_shared(self.id, true, 0)?.ok_or_else(lonely)).during("split_by_node")
    }

    /// A communicator of a group's members, in its order; the other ranks get `None` at once. Only the members need call
    /// this. The tag tells apart calls that threads make at the same time.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// if let Some(workers) = world.restrict(&world.group()?.exclude([0])?, dunlin::Tag(0))? {
    ///     assert_eq!(workers.rank(), world.rank() - 1);
    /// }
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn restrict(&self, group: &Group, tag: Tag) -> Result<Option<Self>> {
        let _call = hook::enter("restrict");
        self.derive(|mpi| mpi.create_group(self.id, &group.0, tag.lower()?)).during("restrict")
    }

    /// Joins this communicator's processes and a disjoint one's in an *intercommunicator*. There, ranks name the
    /// processes of the other side, and collectives carry data from one side to the other.
    ///
    /// Each side's `leader` finds the other's in `bridge`, as `remote_leader`. Only a leader's bridge is used.
    ///
    /// ```
    /// # dunlin::launch(3); dunlin::run(|world| {
    /// let is_server = world.rank() == 0;
    /// let side = world.split(is_server.into(), 0)?;
    /// let both = side.connect(0, world, usize::from(is_server))?;
    /// assert_eq!(both.all_gather(&world.rank())?, if is_server { vec![1, 2] } else { vec![0] });
    /// assert_eq!(both.merge(!is_server)?.rank(), world.rank());
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn connect(&self, leader: usize, bridge: &Self, remote_leader: impl Into<Destination>) -> Result<Self> {
        let _call = hook::enter("connect");
        let remote_leader = remote_leader.into();
        let connect = |mpi: &mut Mpi| {
            let (Party::Rank(other), tag) = remote_leader.lower()? else {
                return Err(error!(Rank, "the remote leader is None"));
            };
            mpi.intercomm_create(self.id, narrow(ErrorClass::Rank, "leader", leader)?, (bridge.id, other), tag)
        };
        self.derive_for_all(connect).during("connect")
    }

    /// Makes one communicator of an [intercommunicator](Self::connect)'s two sides. The side that says `last` gets the
    /// higher ranks.
    #[track_caller]
    pub fn merge(&self, last: bool) -> Result<Self> {
        let _call = hook::enter("merge");
        self.derive_for_all(|mpi| mpi.merge(self.id, last)).during("merge")
    }
}
