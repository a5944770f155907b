//! A client of PMI-1, which MPICH's `mpiexec` and `srun --mpi=pmi2` serve on an inherited socket.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::pmi_wire::{self, Answer};
use super::{Identity, Store};
use crate::os;

/// Only the first answer is timed, since later ones may wait for other ranks.
const FIRST_ANSWER: Duration = Duration::from_secs(20);
/// Some launchers hold a whole line in 1,024 bytes, whatever they say of values.
const LONGEST_PIECE: i32 = 640;
const LONGEST_LINE: u64 = 8192;

#[derive(Debug)]
struct Connection {
    socket: UnixStream,
    /// Held from a request to its answer.
    turn: Mutex<()>,
}

impl Connection {
    fn tell(&self, request: &str) -> io::Result<()> {
        os::socket::send_all(std::os::fd::AsFd::as_fd(&self.socket), format!("cmd={request}\n").as_bytes())
    }

    fn ask(&self, request: &str, answer: &str) -> io::Result<Answer> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.tell(request)?;
        let mut line = Vec::new();
        // The launcher sends nothing unasked, so the buffer holds no more than the line.
        match BufReader::new((&self.socket).take(LONGEST_LINE)).read_until(b'\n', &mut line) {
            Ok(0) => Err(io::Error::other("it closed the connection")),
            Ok(_) => Answer::parse(&line, answer),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Err(io::Error::other(format!("it did not answer in {} s", FIRST_ANSWER.as_secs())))
            }
            Err(error) => Err(error),
        }
    }
}

#[derive(Debug)]
pub struct Pmi {
    connection: Connection,
    identity: Identity,
    table: String,
    longest_piece: usize,
}

impl Pmi {
    pub fn connect(lookup: impl Fn(&str) -> Option<String>) -> io::Result<Pmi> {
        let number = |name: &str| {
            let value = lookup(name).unwrap_or_default();
            value.parse::<u32>().map_err(|_| io::Error::other(format!("{name} is {value:?}, not a number")))
        };
        let (descriptor, rank, size) = (number("PMI_FD")?, number("PMI_RANK")?, number("PMI_SIZE")?);
        if rank >= size {
            return Err(io::Error::other(format!("PMI_RANK is {rank}, which is not below PMI_SIZE")));
        }
        let socket = os::inherited_socket(descriptor)
            .map_err(|error| io::Error::other(format!("PMI_FD is {descriptor}, which is not its socket: {error}")))?;
        let connection = Connection { socket, turn: Mutex::new(()) };
        connection.socket.set_read_timeout(Some(FIRST_ANSWER))?;
        connection.ask("init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        connection.socket.set_read_timeout(None)?;
        // The launcher's limit counts a terminating zero.
        let longest_piece = connection.ask("get_maxes", "maxes")?.number("vallen_max")?.clamp(5, LONGEST_PIECE) - 1;
        // Slurm says -1 for a job of one program.
        let appnum = connection.ask("get_appnum", "appnum")?.number("appnum")?.max(0) as u32;
        let table = connection.ask("get_my_kvsname", "my_kvsname")?.field("kvsname")?.into();
        Ok(Pmi { connection, identity: Identity { rank, size, appnum }, table, longest_piece: longest_piece as usize })
    }

    fn place(&self, owner: u32, key: &str, piece: usize) -> String {
        format!("kvsname={} key={key}-{owner}-{piece}", self.table)
    }
}

impl Store for Pmi {
    fn identity(&self) -> Identity {
        self.identity
    }

    fn put(&self, key: &str, value: &[u8]) -> io::Result<()> {
        for (index, piece) in pmi_wire::pieces(value, self.longest_piece).iter().enumerate() {
            let place = self.place(self.identity.rank, key, index);
            self.connection.ask(&format!("put {place} value={piece}"), "put_result")?;
        }
        Ok(())
    }

    fn fence(&self) -> io::Result<()> {
        self.connection.ask("barrier_in", "barrier_out").map(drop)
    }

    fn get(&self, owner: u32, key: &str) -> io::Result<Vec<u8>> {
        let mut value = Vec::new();
        for index in 0.. {
            let answer = self.connection.ask(&format!("get {}", self.place(owner, key, index)), "get_result")?;
            if !pmi_wire::append(&mut value, answer.field("value")?)? {
                break;
            }
        }
        Ok(value)
    }

    fn finalize(&self) {
        let _ = self.connection.ask("finalize", "finalize_ack");
    }

    fn abort(&self, code: u8) {
        let _ = self.connection.tell(&format!("abort exitcode={code}"));
    }
}
