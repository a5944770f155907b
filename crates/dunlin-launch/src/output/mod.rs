//! Carries the ranks' output to the launcher's. It has a thread of its own, so that a slow reader holds up the ranks
//! that write but never the handling of a fault.

mod lines;

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::Failure;
use crate::os::{self, Poller, streams};
use crate::plan::Label;
use lines::Merger;

/// How long whole lines wait behind an unfinished one. A person is watching a terminal; a log should stay tidy.
const TERMINAL_PATIENCE: Duration = Duration::from_secs(1);
const LOG_PATIENCE: Duration = Duration::from_secs(10);

const STOP: u64 = u64::MAX;

/// The launcher's standard output, its standard error, or both if they are one file.
struct Sink {
    name: &'static str,
    file: BorrowedFd<'static>,
    is_terminal: bool,
    merger: Merger,
    error: Option<io::Error>,
}

struct Source {
    /// `None` once it has ended.
    file: Option<File>,
    sink: usize,
    stream: usize,
    /// Whether it comes from another host, and so may have more on the way when the ranks are gone.
    remote: bool,
}

pub struct Output {
    label: Label,
    sinks: Vec<Sink>,
    sources: Vec<Source>,
}

impl Output {
    pub fn new(label: Label) -> Output {
        let sink = |(name, file): (_, BorrowedFd<'static>)| {
            let is_terminal = file.is_terminal();
            let merger = Merger::new(if is_terminal { TERMINAL_PATIENCE } else { LOG_PATIENCE });
            Sink { name, file, is_terminal, merger, error: None }
        };
        Output { label, sinks: streams::destinations().map(sink).collect(), sources: Vec::new() }
    }

    /// Makes the standard output and standard error of a rank.
    pub fn connect(&mut self, rank: usize) -> io::Result<[OwnedFd; 2]> {
        let stdout = self.add_source(rank, "stdout", 0)?;
        // One channel for both keeps their order.
        let shared = self.sinks.len() == 1 && self.label != Label::RankAndStream;
        let stderr = if shared { stdout.try_clone()? } else { self.add_source(rank, "stderr", self.sinks.len() - 1)? };
        Ok([stdout, stderr])
    }

    /// Makes a channel to each destination for another host's output, which has its labels already.
    pub fn connect_host(&mut self, has_rank_zero: bool) -> io::Result<Vec<OwnedFd>> {
        let connect = |(sink, Sink { is_terminal, merger, .. }): (usize, &mut Sink)| {
            let (ours, theirs) = streams::channel(None)?;
            let stream = merger.add(String::new(), has_rank_zero || *is_terminal);
            self.sources.push(Source { file: Some(ours.into()), sink, stream, remote: true });
            Ok(theirs)
        };
        self.sinks.iter_mut().enumerate().map(connect).collect()
    }

    fn add_source(&mut self, rank: usize, name: &str, sink: usize) -> io::Result<OwnedFd> {
        let Sink { file, is_terminal, merger, .. } = &mut self.sinks[sink];
        let (ours, theirs) = streams::channel(is_terminal.then(|| streams::Terminal::of(*file)).flatten())?;
        let label = match self.label {
            Label::None => String::new(),
            Label::Rank => format!("[{rank}] "),
            Label::RankAndStream => format!("[1,{rank}]<{name}>: "),
        };
        // Only rank 0 can read an answer.
        let stream = merger.add(label, rank == 0 || *is_terminal);
        self.sources.push(Source { file: Some(ours.into()), sink, stream, remote: false });
        Ok(theirs)
    }

    pub fn forward(mut self) -> io::Result<Forwarding> {
        let (poller, (stopped, stop)) = (Poller::new()?, io::pipe()?);
        poller.add(&stopped, STOP)?;
        for (index, source) in self.sources.iter().enumerate() {
            source.file.iter().try_for_each(|file| poller.add(file, index as u64))?;
        }
        let thread = std::thread::Builder::new().spawn(move || self.pump(&poller, &stopped).map(|()| self))?;
        Ok(Forwarding { thread, stop })
    }

    fn pump(&mut self, poller: &Poller, stopped: &io::PipeReader) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        while self.sources.iter().any(|source| source.file.is_some()) {
            let tokens = poller.wait(self.sinks.iter().filter_map(|sink| sink.merger.deadline()).min())?;
            if tokens.contains(&STOP) {
                poller.remove(stopped)?;
                for index in 0..self.sources.len() {
                    if self.sources[index].remote {
                        continue;
                    }
                    while self.read(index, &mut buffer) {
                        self.write();
                    }
                    self.close(index);
                }
            } else {
                tokens.into_iter().for_each(|index| _ = self.read(index as usize, &mut buffer));
            }
            self.write();
        }
        Ok(())
    }

    /// Returns whether there may be more to read right now.
    fn read(&mut self, index: usize, buffer: &mut [u8]) -> bool {
        let Source { file: Some(file), sink, stream, .. } = &mut self.sources[index] else { return false };
        match file.read(buffer) {
            Ok(length @ 1..) => {
                self.sinks[*sink].merger.push(*stream, &buffer[..length], Instant::now());
                return true;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // A pseudo-terminal ends with an error.
            Ok(0) | Err(_) => self.close(index),
        }
        false
    }

    fn close(&mut self, index: usize) {
        let Source { file, sink, stream, .. } = &mut self.sources[index];
        *file = None;
        self.sinks[*sink].merger.close(*stream, Instant::now());
    }

    fn write(&mut self) {
        for number in 0..self.sinks.len() {
            let sink = &mut self.sinks[number];
            let bytes = sink.merger.take(Instant::now());
            if sink.error.is_none()
                && let Err(error) = streams::write_all(sink.file, &bytes)
            {
                sink.error = Some(error);
                // The ranks then meet a broken pipe, as they would with no launcher.
                self.sources.iter_mut().filter(|source| source.sink == number).for_each(|source| source.file = None);
            }
        }
    }
}

pub struct Forwarding {
    thread: JoinHandle<io::Result<Output>>,
    stop: io::PipeWriter,
}

impl Forwarding {
    /// Writes out what is left, and returns the job's failure in the light of what became of its output.
    pub fn finish(self, mut failure: Option<Failure>) -> Option<Failure> {
        drop(self.stop);
        let output = match self.thread.join().expect("the output thread does not panic") {
            Ok(output) => output,
            Err(error) => return Some(Failure::of_launcher(1, format_args!("cannot read the ranks' output: {error}"))),
        };
        let unexplained = failure.as_ref().is_none_or(|failure| failure.code == os::signals::BROKEN_PIPE_CODE);
        if unexplained && let Some((name, error)) = output.sinks.iter().find_map(|s| Some((s.name, s.error.as_ref()?)))
        {
            failure = match error.kind() {
                // The reader had enough, as with `| head`.
                ErrorKind::BrokenPipe => failure.map(|failure| Failure { message: String::new(), ..failure }),
                _ => Some(Failure::of_launcher(1, format_args!("cannot write to {name}: {error}"))),
            };
        }
        if let Some(Failure { message, .. }) = &mut failure
            && !message.is_empty()
            && output.sinks.last().is_some_and(|stderr| stderr.merger.is_ragged())
        {
            message.insert(0, '\n');
        }
        failure
    }
}
