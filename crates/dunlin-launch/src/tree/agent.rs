//! How the supervisor of another host begins and ends.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use anyhow::{Context, Result};

use super::trunk::{Ends, Event, Inbox, Listening, Peer, Trunk};
use super::{Charter, Post, frame};
use crate::Failure;
use crate::os::signals::Signals;
use crate::os::streams;
use crate::supervisor;

/// The launcher's only argument when it is to be an agent.
pub const FLAG: &str = "--dunlin-agent";

const FIRST_PATIENCE: Duration = Duration::from_secs(60);

/// Makes this process's standard streams stand for the user's, so that it can supervise as it would on the user's host.
pub fn serve(signals: &Signals) -> Result<(), Failure> {
    let inbox = Inbox::new().context("cannot set up the job")?;
    let (charter, post, parent) = connect(&inbox).context("cannot hear the mpiexec that started this agent")?;
    if supervisor::run_as_agent(&charter, &post, &parent, &inbox, signals)? {
        let nothing = File::options().write(true).open("/dev/null").context("cannot open /dev/null")?;
        (1..=2).try_for_each(|stream| streams::replace(stream, nothing.as_fd())).context("cannot end the output")?;
        // The parent hangs up when it has all the output.
        while inbox.wait().is_some_and(|event| !matches!(event, (Peer::Parent, Event::Closed { .. }))) {}
    }
    Ok(())
}

fn connect(inbox: &Inbox) -> Result<(Charter, Post, Trunk)> {
    let mut input = Listening::new(io::stdin().as_fd().try_clone_to_owned()?, Some(FIRST_PATIENCE));
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    streams::write_all(output.as_fd(), frame::greeting().as_bytes())?;
    let (charter, post): (Charter, Post) = frame::read(&mut input)?;
    let travel = charter.travel.as_ref().context("its job has no other hosts")?;

    let (stdin, typed) = io::pipe()?;
    streams::replace(0, stdin.as_fd())?;
    let mut sources = Vec::new();
    for (lane, terminal) in (1..).zip(&travel.outputs) {
        let (reader, writer) = streams::channel(*terminal)?;
        // A lone output serves for both.
        (lane..=2).try_for_each(|stream| streams::replace(stream, writer.as_fd()))?;
        sources.push((lane, reader));
    }
    let sinks = vec![(0, OwnedFd::from(typed))];
    let patience = travel.host_timeout;
    let ends = Ends { peer: Peer::Parent, input, output, opening: Vec::new(), patience, sources, sinks };
    let parent = Trunk::open(ends, inbox)?;
    Ok((charter, post, parent))
}
