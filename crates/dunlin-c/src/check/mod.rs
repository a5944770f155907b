//! The C interface's part of `mpiexec --check`: what the program does with its buffers, requests and handles.
//!
//! In a checked job, an entry point goes to a generated `checked_` shim. That describes its arguments to a [`Call`],
//! runs the usual shim, and describes the results. Bad arguments are passed over here, and refused there.

mod buffers;
mod records;

use crate::api::enter;
use crate::args::{Address, Comm, Handle, Handles, Request, TypeHandle};
use crate::objects::table::lock;
use crate::objects::types::buffer;
use dunlin_engine::check::signature::{self, Signature};
use dunlin_engine::check::{self, Finding, Intent, Site};
use dunlin_engine::{Collective, Label, Party, RootArg, Stage};
use records::{RECORDS, Transfer};
use std::sync::Arc;

/// One side of a collective: its buffer, its count unless each rank has its own, and its type.
pub type Side = (Address, Option<i64>, TypeHandle);

pub struct Call {
    site: Arc<Site>,
    sent: Option<Signature>,
    expected: Option<Signature>,
    transfer: Transfer,
    /// The requests that it may complete.
    requests: Vec<Request>,
}

fn report(findings: impl IntoIterator<Item = Finding>) {
    for finding in findings {
        dunlin_engine::inspect(|engine| engine.report(finding));
    }
}

fn signature_of(count: Option<i64>, datatype: TypeHandle) -> Option<Signature> {
    signature::of(datatype.committed().ok().filter(|_| count.is_none_or(|count| count > 0))?)
}

impl Call {
    /// `None` unless MPI is running.
    pub fn begin() -> Option<Self> {
        let site = (dunlin_engine::stage() == Stage::Running).then(records::site)??;
        Some(Self { site, sent: None, expected: None, transfer: Transfer::default(), requests: Vec::new() })
    }

    pub fn sends(&mut self, data: Address, count: i64, datatype: TypeHandle, to: Party) {
        if to != Party::Null {
            (self.sent, self.transfer.read) = (signature_of(Some(count), datatype), buffer(data, count, datatype).ok());
        }
    }

    pub fn receives(&mut self, data: Address, count: i64, datatype: TypeHandle, from: Party) {
        if from != Party::Null {
            self.expected = signature_of(Some(count), datatype);
            self.transfer.written = buffer(data, count, datatype).ok();
        }
    }

    /// It copies what it sends, and then receives into the same buffer.
    pub fn replaces(&mut self) {
        self.transfer.read = None;
    }

    /// It reads or writes a file.
    pub fn lends(&mut self, data: Address, count: i64, datatype: TypeHandle, is_written: bool) {
        let Transfer { read, written } = &mut self.transfer;
        *(if is_written { written } else { read }) = buffer(data, count, datatype).ok();
    }

    /// A one-sided call, which knows the count and type of both sides.
    pub fn copied(&mut self, from: (i64, TypeHandle), to: (i64, TypeHandle), target: Party) {
        let described = |(count, datatype): (i64, TypeHandle)| {
            let bytes = (datatype.committed().ok()?.size() as u64).saturating_mul(count.try_into().ok()?);
            signature_of(Some(count), datatype).zip(Some(bytes))
        };
        if let Some((from, to)) = described(from).zip(described(to)).filter(|_| target != Party::Null)
            && let Some(difference) = signature::compare(&from.0, &to.0, from.1.min(to.1))
        {
            let (sent, expected, place) = (difference.sent, difference.expected, difference.place());
            let finding = Finding::default().text("mismatched types: ").call(&self.site);
            report([finding.text(format!(" moves {sent} into {expected}{place}"))]);
        }
    }

    pub fn moves(&mut self, collective: Collective, send: Side, receive: Side, root: RootArg, comm: Comm) {
        let (Ok(mpi), Ok(comm)) = (enter(), comm.id()) else { return };
        let in_place = send.0.is_in_place() || receive.0.is_in_place();
        let Ok(roles) = mpi.roles(comm, collective, root, in_place) else { return };
        let is_to_itself = mpi.comm_remote_group(comm) == Ok(None) && !collective.is_neighborhood();
        let is_root =
            root == RootArg::Me || is_to_itself && mpi.comm_rank(comm).is_ok_and(|me| root == RootArg::Rank(me as i32));
        drop(mpi);
        // A neighbour that is `MPI_PROC_NULL` leaves its block alone.
        if !collective.is_neighborhood() {
            let [read, written] = [(roles.send, send), (roles.receive, receive)]
                .map(|(blocks, side)| buffer(side.0, side.1?.checked_mul(blocks? as i64)?, side.2).ok());
            self.transfer = match collective {
                Collective::Bcast if is_root => Transfer { read: written, written: None },
                _ => Transfer { read, written },
            };
        }
        let [sent, expected] = [(roles.send, send), (roles.receive, receive)]
            .map(|(role, side)| role.and_then(|_| signature_of(side.1, side.2)));
        match sent
            .as_ref()
            .zip(expected.as_ref())
            .and_then(|(sent, expected)| signature::compare(sent, expected, u64::MAX))
        {
            // Ranks pass on each other's blocks, so one signature has to stand for both sides.
            None => self.sent = expected.or(sent),
            Some(difference) if is_to_itself && send.1.or(receive.1).is_some() => {
                let (sent, expected, place) = (difference.sent, difference.expected, difference.place());
                let finding = Finding::default().text("mismatched types: ").call(&self.site);
                report([finding.text(format!(" expects {expected}{place}, but sends itself {sent}"))]);
            }
            Some(_) => {}
        }
        self.expected = self.sent.clone();
    }

    pub fn awaits(&mut self, request: Request) {
        self.requests.push(request);
    }

    pub fn awaits_all(&mut self, count: i32, requests: Handles<Request>) {
        if let Ok(list) = requests.first(count.try_into().unwrap_or(0)) {
            self.requests.extend((0..list.len()).map(|index| list.get(index)));
        }
    }

    /// The last thing before the usual shim.
    pub fn proceed(&mut self, is_persistent: bool) {
        if !is_persistent {
            let conflicts = lock(&RECORDS).conflicts(&self.site, &self.transfer);
            report(conflicts);
        }
        if self.sent.is_some() || self.expected.is_some() {
            let intent =
                Intent { site: Site::clone(&self.site), sent: self.sent.take(), expected: self.expected.take() };
            check::label_next(enter().map_or(Label::NONE, |mut mpi| mpi.label_of(intent)));
        }
    }

    /// The first thing after it.
    pub fn returned(&mut self) {
        check::label_next(Label::NONE);
    }

    pub fn made<H: Handle>(&mut self, handle: H) {
        lock(&RECORDS).add_handle(handle, &self.site);
    }

    /// Fortran's kinds have handles that cannot be freed.
    pub fn made_datatype(&mut self, datatype: TypeHandle) {
        if datatype.object().is_ok_and(|object| !object.is_predefined()) {
            self.made(datatype);
        }
    }

    pub fn made_request(&mut self, request: Request, is_persistent: bool) {
        lock(&RECORDS).add_request(request, &self.site, std::mem::take(&mut self.transfer), is_persistent);
    }

    pub fn changed<H: Handle>(&mut self, before: H, after: H) {
        if before != after {
            lock(&RECORDS).remove_handle(before);
        }
    }

    pub fn started(&mut self) {
        let findings: Vec<_> = self.requests.iter().flat_map(|&request| lock(&RECORDS).start(request)).collect();
        report(findings);
    }

    /// Looks at what has become of the requests. If it only `peeked`, complete ones remain, but their buffers are free.
    pub fn completed(&mut self, peeked: bool) {
        let Ok(mpi) = enter() else { return };
        let state = |request: Request| Some((request, mpi.request_state(request.id().ok()?).ok()));
        let states: Vec<_> = self.requests.iter().copied().filter_map(state).collect();
        drop(mpi);
        let mut records = lock(&RECORDS);
        let findings: Vec<_> =
            states.into_iter().filter_map(|(request, state)| records.update(request, state, peeked)).collect();
        drop(records);
        report(findings);
    }

    /// Reports what is left, once neither the world nor a session is running.
    pub fn finalized(&mut self) {
        if dunlin_engine::stage() != Stage::Running {
            let leftovers = lock(&RECORDS).take_leftovers();
            report(leftovers);
        }
    }
}
