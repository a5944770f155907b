//! The pipes and terminals that output passes through.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{stderr, stdout};
use rustix::termios::{self, OptionalActions, OutputModes, Winsize};
use serde::{Deserialize, Serialize};

/// Standard output, and standard error unless it is the same file.
pub fn destinations() -> impl Iterator<Item = (&'static str, BorrowedFd<'static>)> {
    let identity = |file| rustix::fs::fstat(file).map(|status| (status.st_dev, status.st_ino));
    let count = if identity(stdout()) == identity(stderr()) { 1 } else { 2 };
    [("standard output", stdout()), ("standard error", stderr())].into_iter().take(count)
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Terminal {
    rows: u16,
    columns: u16,
}

impl Terminal {
    pub fn of(file: BorrowedFd) -> Option<Terminal> {
        termios::tcgetwinsize(file).ok().map(|size| Terminal { rows: size.ws_row, columns: size.ws_col })
    }
}

/// Makes `file` the standard stream with the descriptor `stream`.
pub fn replace(stream: u8, file: BorrowedFd) -> io::Result<()> {
    Ok(match stream {
        0 => rustix::stdio::dup2_stdin(file),
        1 => rustix::stdio::dup2_stdout(file),
        _ => rustix::stdio::dup2_stderr(file),
    }?)
}

/// A reading end that never blocks, and a writing end. Given a `terminal`, the writer sees one like it, so that it
/// buffers and colours as it would with no launcher. Pseudo-terminals can run out, and then it sees a pipe.
pub fn channel(terminal: Option<Terminal>) -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = match terminal.map(pseudo_terminal) {
        Some(Ok(ends)) => ends,
        _ => rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)?,
    };
    rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
    Ok((reader, writer))
}

fn pseudo_terminal(model: Terminal) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = pty::openpt(flags)?;
    pty::unlockpt(&reader)?;
    let writer = pty::ioctl_tiocgptpeer(&reader, flags)?;
    let mut modes = termios::tcgetattr(&writer)?;
    // The real terminal adds the carriage returns.
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&writer, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&writer, Winsize { ws_row: model.rows, ws_col: model.columns, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((reader, writer))
}

/// Writes everything, even to a file that another program left non-blocking.
pub fn write_all(file: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => _ = rustix::event::poll(&mut [PollFd::new(&file, PollFlags::OUT)], None),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Returns whether `file` has something to read, or has ended.
pub fn wait_to_read(file: BorrowedFd, limit: Option<Duration>) -> bool {
    let limit = limit.and_then(|limit| limit.try_into().ok());
    rustix::event::poll(&mut [PollFd::new(&file, PollFlags::IN)], limit.as_ref()).is_ok_and(|ready| ready > 0)
}

/// Waits for bytes, even from a non-blocking file. Returns 0 at the end, which a pseudo-terminal shows by an error.
pub fn read_some(file: BorrowedFd, buffer: &mut [u8]) -> usize {
    loop {
        match rustix::io::read(file, &mut *buffer) {
            Err(Errno::AGAIN | Errno::INTR) => _ = wait_to_read(file, None),
            result => return result.unwrap_or(0),
        }
    }
}

/// Starts a thread that copies what is typed to `pipe`, whenever this process is in its terminal's foreground.
pub fn relay_typing(pipe: OwnedFd) -> io::Result<()> {
    let relay = move || {
        super::signals::block_background_stop();
        let mut buffer = [0; 4096];
        loop {
            match rustix::io::read(rustix::stdio::stdin(), &mut buffer) {
                Ok(length @ 1..) if write_all(pipe.as_fd(), &buffer[..length]).is_ok() => {}
                Err(Errno::IO | Errno::AGAIN | Errno::INTR) => std::thread::sleep(Duration::from_millis(100)),
                _ => return,
            }
        }
    };
    std::thread::Builder::new().spawn(relay).map(drop)
}
