//! The connection between two supervisors. It carries messages, heartbeats and the standard streams.
//!
//! Threads do its I/O, so heartbeats go on whatever the supervisor waits for. Each stream may have only a window of
//! bytes on the way, so a stalled reader holds up the ranks that write but never a message.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::Builder;
use std::time::Duration;

use super::Message;
use super::frame::{self, Frame};
use crate::os::{Bell, streams};

const BEAT: Duration = Duration::from_millis(500);
const WINDOW: usize = 256 << 10;
const CHUNK: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peer {
    Parent,
    Branch(usize),
}

pub enum Event {
    Greeted,
    Message(Message),
    /// The connection has ended, with `whole` streams or not.
    Closed {
        cause: io::Error,
        whole: bool,
    },
}

/// Where a supervisor's trunks put their events. It is readable when there are some.
pub struct Inbox {
    bell: Arc<Bell>,
    sender: Sender<(Peer, Event)>,
    events: Receiver<(Peer, Event)>,
}

impl Inbox {
    pub fn new() -> io::Result<Inbox> {
        let (sender, events) = mpsc::channel();
        Ok(Inbox { bell: Arc::new(Bell::new()?), sender, events })
    }

    pub fn take(&self) -> Vec<(Peer, Event)> {
        self.bell.silence();
        self.events.try_iter().collect()
    }

    pub fn wait(&self) -> Option<(Peer, Event)> {
        self.events.recv().ok()
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

/// A reader that fails after a silence.
pub struct Listening {
    file: File,
    pub patience: Option<Duration>,
}

impl Listening {
    pub fn new(file: OwnedFd, patience: Option<Duration>) -> BufReader<Listening> {
        BufReader::new(Listening { file: file.into(), patience })
    }
}

impl Read for Listening {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Counting waits instead of reading a clock forgives the time for which this process was itself suspended.
        let mut silence = Duration::ZERO;
        while !streams::wait_to_read(self.file.as_fd(), Some(BEAT)) {
            silence += BEAT;
            if self.patience.is_some_and(|patience| silence >= patience) {
                return Err(io::Error::other(format!("it has been silent for {} s", silence.as_secs())));
            }
        }
        self.file.read(buffer)
    }
}

pub struct Ends {
    pub peer: Peer,
    pub input: BufReader<Listening>,
    pub output: OwnedFd,
    /// What to write first.
    pub opening: Vec<u8>,
    /// How long the peer may be silent once it has greeted.
    pub patience: Duration,
    /// Streams to send, and where received ones go, each with its lane.
    pub sources: Vec<(u8, OwnedFd)>,
    pub sinks: Vec<(u8, OwnedFd)>,
}

/// Dropping it hangs up, after what was sent.
pub struct Trunk(Outbox);

#[derive(Clone)]
struct Outbox(Sender<Option<Frame>>);

impl Outbox {
    /// A connection that fails is reported by its reader.
    fn send(&self, frame: Frame) {
        let _ = self.0.send(Some(frame));
    }
}

impl Trunk {
    pub fn open(ends: Ends, inbox: &Inbox) -> io::Result<Trunk> {
        let Ends { peer, mut input, output, opening, patience, sources, sinks } = ends;
        let (outbox, frames) = mpsc::channel();
        let outbox = Outbox(outbox);
        Builder::new().spawn(move || write_frames(&output, &opening, &frames))?;

        let mut lanes = Lanes::default();
        for (lane, source) in sources {
            let (outbox, (sender, taken)) = (outbox.clone(), mpsc::channel());
            lanes.sources.push((lane, sender));
            Builder::new().spawn(move || send_stream(lane, source, &taken, &outbox))?;
        }
        for (lane, sink) in sinks {
            let (outbox, (sender, chunks)) = (outbox.clone(), mpsc::channel());
            lanes.sinks.push((lane, sender));
            Builder::new().spawn(move || receive_stream(lane, &sink, &chunks, &outbox))?;
        }
        let (bell, events) = (inbox.bell.clone(), inbox.sender.clone());
        let tell = move |event| {
            let _ = events.send((peer, event));
            bell.ring();
        };
        Builder::new().spawn(move || {
            let Err(cause) = (|| -> io::Result<std::convert::Infallible> {
                if peer != Peer::Parent {
                    frame::read_greeting(&mut input)?;
                    tell(Event::Greeted);
                }
                input.get_mut().patience = Some(patience);
                loop {
                    lanes.route(frame::read(&mut input)?).map(Event::Message).into_iter().for_each(&tell);
                }
            })();
            tell(Event::Closed { cause, whole: lanes.sinks.is_empty() });
        })?;
        Ok(Trunk(outbox))
    }

    pub fn send(&self, message: Message) {
        self.0.send(Frame::Message(message));
    }
}

impl Drop for Trunk {
    fn drop(&mut self) {
        let _ = self.0.0.send(None);
    }
}

/// The threads of the streams that are still open.
#[derive(Default)]
struct Lanes {
    sources: Vec<(u8, Sender<usize>)>,
    sinks: Vec<(u8, Sender<Vec<u8>>)>,
}

impl Lanes {
    fn route(&mut self, frame: Frame) -> Option<Message> {
        fn pass<T>(threads: &[(u8, Sender<T>)], lane: u8, value: T) {
            threads.iter().find(|(own, _)| *own == lane).map(|(_, thread)| thread.send(value));
        }
        match frame {
            Frame::Beat => {}
            Frame::Message(message) => return Some(message),
            Frame::Data { lane, bytes } if bytes.is_empty() => self.sinks.retain(|(own, _)| *own != lane),
            Frame::Data { lane, bytes } => pass(&self.sinks, lane, bytes),
            Frame::Taken { lane, bytes } => pass(&self.sources, lane, bytes),
            Frame::Refused { lane } => self.sources.retain(|(own, _)| *own != lane),
        }
        None
    }
}

fn write_frames(output: &OwnedFd, opening: &[u8], frames: &Receiver<Option<Frame>>) -> io::Result<()> {
    streams::write_all(output.as_fd(), opening)?;
    loop {
        let frame = match frames.recv_timeout(BEAT) {
            Ok(Some(frame)) => frame,
            Err(RecvTimeoutError::Timeout) => Frame::Beat,
            Ok(None) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        streams::write_all(output.as_fd(), &frame::encode(&frame)?)?;
    }
}

fn send_stream(lane: u8, source: OwnedFd, taken: &Receiver<usize>, outbox: &Outbox) {
    let (mut buffer, mut on_the_way) = (vec![0; CHUNK], 0usize);
    'stream: while let length @ 1.. = streams::read_some(source.as_fd(), &mut buffer) {
        outbox.send(Frame::Data { lane, bytes: buffer[..length].into() });
        on_the_way += length;
        loop {
            match if on_the_way < WINDOW { taken.try_recv() } else { taken.recv().map_err(Into::into) } {
                Ok(bytes) => on_the_way = on_the_way.saturating_sub(bytes),
                Err(mpsc::TryRecvError::Empty) => break,
                Err(mpsc::TryRecvError::Disconnected) => break 'stream,
            }
        }
    }
    outbox.send(Frame::Data { lane, bytes: Vec::new() });
}

fn receive_stream(lane: u8, sink: &OwnedFd, chunks: &Receiver<Vec<u8>>, outbox: &Outbox) {
    for chunk in chunks {
        if streams::write_all(sink.as_fd(), &chunk).is_err() {
            return outbox.send(Frame::Refused { lane });
        }
        outbox.send(Frame::Taken { lane, bytes: chunk.len() });
    }
}
