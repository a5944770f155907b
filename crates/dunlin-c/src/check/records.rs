//! The requests and handles that the program holds, each with the call that made it.

use super::buffers::{Claims, fingerprint, overlaps_itself};
use crate::args::{Handle, Request};
use crate::objects::table::lock;
use dunlin_data::Buffer;
use dunlin_engine::check::{Finding, Site};
use dunlin_engine::{RequestId, RequestState};
use dunlin_trace::hook::{self, Caller};
use dunlin_trace::{Line, stack};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// Its holder never enters the engine.
pub static RECORDS: Mutex<Records> =
    Mutex::new(Records { requests: BTreeMap::new(), handles: BTreeMap::new(), claims: Claims::new() });

pub struct Records {
    requests: BTreeMap<Request, Operation>,
    /// By noun and bits. Some objects are handed out more than once.
    handles: BTreeMap<(&'static str, u32), Vec<Arc<Site>>>,
    claims: Claims<Request>,
}

/// The buffers of a send, a receive, or both.
#[derive(Default)]
pub struct Transfer {
    pub read: Option<Buffer>,
    pub written: Option<Buffer>,
}

struct Operation {
    site: Arc<Site>,
    transfer: Transfer,
    is_persistent: bool,
    is_active: bool,
    /// Of what it sends, while it owns its buffers.
    fingerprint: Option<u64>,
}

/// The call that this thread is in. Finding a place's file is slow, so each is found once.
pub fn site() -> Option<Arc<Site>> {
    type Key = (&'static str, usize, Option<Line>);
    static SITES: Mutex<BTreeMap<Key, Arc<Site>>> = Mutex::new(BTreeMap::new());
    let (call, python) = (hook::current()?, stack::python_line());
    let address = match call.caller {
        Caller::Address(address) => address,
        Caller::Source(location) => std::ptr::from_ref(location).addr(),
    };
    let new = |key: &Key| Site {
        stack: Vec::new(),
        known: Some((call.name.into(), call.caller.place())),
        python: key.2.clone(),
    };
    Some(lock(&SITES).entry((call.name, address, python)).or_insert_with_key(|key| Arc::new(new(key))).clone())
}

impl Records {
    /// What is wrong with starting a transfer now.
    pub fn conflicts(&self, site: &Site, transfer: &Transfer) -> Vec<Finding> {
        let start = |verb| Finding::default().text("overlapping buffers: ").call(site).text(verb);
        let conflict = |(buffer, verb): (&Option<Buffer>, _)| {
            let pending = &self.requests[&self.claims.owner(buffer.as_ref()?)?];
            Some(start(verb).text(" memory that the pending ").call(&pending.site).text(" may still write"))
        };
        let sides = [(&transfer.written, " receives into"), (&transfer.read, " sends from")];
        let twice = transfer.written.as_ref().filter(|buffer| overlaps_itself(buffer));
        sides
            .into_iter()
            .filter_map(conflict)
            .chain(twice.map(|_| start(" receives with a datatype that overlaps itself")))
            .collect()
    }

    pub fn add_request(&mut self, request: Request, site: &Arc<Site>, transfer: Transfer, is_persistent: bool) {
        // All sends that are over as they start share one request.
        if request.bits().is_some_and(|bits| bits != RequestId::SENT.bits()) {
            // Some other interface may have completed an earlier request with this handle.
            self.update(request, None, false);
            let operation =
                Operation { site: site.clone(), transfer, is_persistent, is_active: false, fingerprint: None };
            self.requests.insert(request, operation);
            if !is_persistent {
                self.activate(request);
            }
        }
    }

    pub fn start(&mut self, request: Request) -> Vec<Finding> {
        let inactive = self.requests.get(&request).filter(|operation| !operation.is_active);
        let conflicts = inactive.map(|operation| self.conflicts(&operation.site, &operation.transfer));
        conflicts.inspect(|_| self.activate(request)).unwrap_or_default()
    }

    fn activate(&mut self, request: Request) {
        let Some(operation) = self.requests.get_mut(&request) else { return };
        operation.is_active = true;
        // SAFETY: the program has just handed the buffer to MPI.
        operation.fingerprint = operation.transfer.read.as_ref().map(|buffer| unsafe { fingerprint(buffer) });
        operation.transfer.written.iter().for_each(|buffer| self.claims.claim(buffer, request));
    }

    /// `state` is `None` for a request that is gone.
    pub fn update(&mut self, request: Request, state: Option<RequestState>, peeked: bool) -> Option<Finding> {
        if state == Some(RequestState::Pending) || state == Some(RequestState::Complete) && !peeked {
            return None;
        }
        let operation = self.requests.get_mut(&request)?;
        if operation.is_active {
            operation.transfer.written.iter().for_each(|buffer| self.claims.release(buffer, request));
        }
        operation.is_active &= state == Some(RequestState::Complete);
        let sent = operation.fingerprint.take().zip(operation.transfer.read.as_ref());
        // SAFETY: the buffer is MPI's until the call that is ending has returned.
        let changed = sent.filter(|&(before, buffer)| before != unsafe { fingerprint(buffer) }).map(|_| {
            let finding = Finding::default().text("changed buffer: the data of ").call(&operation.site);
            finding.text(" changed before the operation was complete")
        });
        if state.is_none() {
            self.requests.remove(&request);
        }
        changed
    }

    pub fn add_handle<H: Handle>(&mut self, handle: H, site: &Arc<Site>) {
        if let Some(bits) = handle.bits() {
            self.handles.entry((H::NOUN, bits)).or_default().push(site.clone());
        }
    }

    pub fn remove_handle<H: Handle>(&mut self, handle: H) {
        let Some(key) = handle.bits().map(|bits| (H::NOUN, bits)) else { return };
        if self.handles.get_mut(&key).is_some_and(|sites| sites.pop().is_some() && sites.is_empty()) {
            self.handles.remove(&key);
        }
    }

    pub fn take_leftovers(&mut self) -> Vec<Finding> {
        self.claims = Claims::new();
        let requests = std::mem::take(&mut self.requests).into_values().map(|operation| {
            let fate = if operation.is_persistent && !operation.is_active { "freed" } else { "completed" };
            (Request::NOUN, operation.site, fate)
        });
        let handles = std::mem::take(&mut self.handles).into_iter().flat_map(|((noun, _), sites)| {
            let fate = match noun {
                crate::args::Message::NOUN => "received",
                crate::args::File::NOUN => "closed",
                _ => "freed",
            };
            sites.into_iter().map(move |site| (noun, site, fate))
        });
        let by_site: BTreeMap<_, _> =
            requests.chain(handles).map(|(noun, site, fate)| ((noun, Arc::as_ptr(&site), fate), site)).collect();
        let finding = |((noun, _, fate), site): (_, Arc<Site>)| {
            Finding::default()
                .text(format!("left at the end: {noun} from "))
                .call(&site)
                .text(format!(" was never {fate}"))
        };
        by_site.into_iter().map(finding).collect()
    }
}
