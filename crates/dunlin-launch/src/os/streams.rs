//! The pipes and terminals that output passes through.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{stderr, stdout};
use rustix::termios::{self, OptionalActions, OutputModes};

/// Standard output, and standard error unless it is the same file.
pub fn destinations() -> impl Iterator<Item = (&'static str, BorrowedFd<'static>)> {
    let identity = |file| rustix::fs::fstat(file).map(|status| (status.st_dev, status.st_ino));
    let count = if identity(stdout()) == identity(stderr()) { 1 } else { 2 };
    [("standard output", stdout()), ("standard error", stderr())].into_iter().take(count)
}

/// A reading end that never blocks, and a writing end. Given a `terminal`, the writer sees one like it, so that it
/// buffers and colours as it would with no launcher. Pseudo-terminals can run out, and then it sees a pipe.
pub fn channel(terminal: Option<BorrowedFd>) -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = match terminal.map(pseudo_terminal) {
        Some(Ok(ends)) => ends,
        _ => rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)?,
    };
    rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
    Ok((reader, writer))
}

fn pseudo_terminal(model: BorrowedFd) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = pty::openpt(flags)?;
    pty::unlockpt(&reader)?;
    let writer = pty::ioctl_tiocgptpeer(&reader, flags)?;
    let mut modes = termios::tcgetattr(&writer)?;
    // The real terminal adds the carriage returns.
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&writer, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&writer, termios::tcgetwinsize(model)?)?;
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
