//! The buffer that an allgather fills. A rank's own block is sent from where the caller has it, and copied into the
//! buffer while those first messages are in flight.

use crate::Place;
use crate::builder::{Builder, RECEIVE, SEND};
use crate::job::Job;
use crate::shape::{Layout, overlap};
use std::ops::Range;

pub struct Gathering<'a> {
    b: &'a mut Builder,
    buffer: Place,
    /// Where the own block belongs, until it is copied there.
    missing: Option<Range<usize>>,
}

impl<'a> Gathering<'a> {
    /// In the receive area.
    pub fn new(b: &'a mut Builder, job: &Job, blocks: &Layout) -> Self {
        Self { b, buffer: RECEIVE, missing: (!job.call.in_place).then(|| blocks.block(job.rank)) }
    }

    pub fn in_place(b: &'a mut Builder, buffer: Place) -> Self {
        Self { b, buffer, missing: None }
    }

    fn copy_own(&mut self) {
        if let Some(own) = self.missing.take() {
            self.b.copy(SEND, self.buffer.at(own.start), own.len());
        }
    }

    pub fn send(&mut self, to: impl IntoIterator<Item = usize>, span: Range<usize>) {
        match &self.missing {
            Some(own) if *own == span => return self.b.publish(to, SEND, span.len()),
            Some(own) if !overlap(own, &span).is_empty() => self.copy_own(),
            _ => {}
        }
        self.b.publish(to, self.buffer.at(span.start), span.len());
    }

    pub fn receive(&mut self, from: usize, span: Range<usize>) {
        self.copy_own();
        self.b.receive(from, self.buffer.at(span.start), span.len());
    }

    pub fn wait(&mut self) {
        self.copy_own();
        self.b.wait();
    }
}

/// Where this rank's block is at the start.
pub fn own_block(job: &Job, blocks: &Layout) -> Place {
    if job.call.in_place { RECEIVE.at(blocks.offset(job.rank)) } else { SEND }
}
