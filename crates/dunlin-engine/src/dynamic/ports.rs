//! Ports, and the calls that meet through a socket. A port is a door, and its name is the door's address.

use super::linking::Dialing;
use crate::{CommId, Engine, Mpi, Result, error};
use dunlin_transport::{Door, DoorAddress};
use hashbrown::HashMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

/// By name.
pub type Ports = HashMap<String, Door>;

/// A port's name for a message, which must not show its key.
fn title(port: &str) -> String {
    if DoorAddress::parse(port).is_some() { "the port".into() } else { format!("port {port:?}") }
}

impl Engine {
    /// Gives the port's name. Any host can reach it, but only a caller that knows the name is heard.
    pub fn open_port(&mut self) -> Result<String> {
        let door = Door::open(self.own_identity().place, Some(&self.network(false)));
        let door = door.map_err(|cause| error!(Port, "cannot open a port: {cause}"))?;
        let name = door.address.to_string();
        self.outside.ports.insert(name.clone(), door);
        Ok(name)
    }

    pub fn close_port(&mut self, port: &str) -> Result<()> {
        let closed = self.outside.ports.remove(port.trim());
        closed.map(drop).ok_or_else(|| error!(Port, "{} is not open in this process", title(port)))
    }
}

impl Mpi {
    /// `port` counts only at the root, as does an error in its place.
    pub fn accept(&mut self, comm: CommId, root: i32, port: Result<String>) -> Result<CommId> {
        self.meet_through(comm, root, |mpi, ties| {
            let port = &port?;
            loop {
                let caller = mpi.await_sockets(None, |engine, watched| {
                    let door = engine.outside.ports.get_mut(port.trim());
                    let door = door.ok_or_else(|| io::Error::other("it is not open in this process"))?;
                    watched.add(&*door);
                    door.accept()
                });
                let caller = caller.map_err(|cause| error!(Port, "cannot accept at {}: {cause}", title(port)))?;
                // A caller that has just given up, or does not fit, has an error of its own.
                if let Ok(venue) = mpi.introduce(caller.as_fd(), ties) {
                    return Ok(venue);
                }
            }
        })
    }

    /// `port` counts only at the root. It comes with the time to wait, if not the setting's.
    pub fn connect(&mut self, comm: CommId, root: i32, port: Result<(String, Option<Duration>)>) -> Result<CommId> {
        self.meet_through(comm, root, |mpi, ties| {
            let (port, limit) = &port?;
            let door = DoorAddress::parse(port);
            let door = door.ok_or_else(|| error!(Port, "port_name {port:?} is not one that MPI_Open_port gave"))?;
            let near = door.place == mpi.own_identity().place;
            let (mut dialing, limit) =
                (Dialing::new(door, near), limit.unwrap_or(mpi.outside.settings.connect_timeout));
            let socket = mpi.await_sockets(Some(limit), |engine, watched| dialing.advance(engine, watched));
            let socket =
                socket.map_err(|cause| error!(Port, "nobody accepts at the port, or it is closed: {cause}"))?;
            mpi.introduce(socket.as_fd(), ties)
        })
    }

    /// Meets the process at the other end of a connected socket, and leaves nothing unread in it.
    pub fn join(&mut self, socket: BorrowedFd<'_>) -> Result<CommId> {
        let joined = self.meet_through(CommId::SELF, 0, |mpi, ties| mpi.introduce(socket, ties));
        joined.map_err(|cause| error!(Other, "cannot join through fd {}: {cause}", socket.as_raw_fd()))
    }
}
