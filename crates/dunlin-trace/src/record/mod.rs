//! The rank's side of a profile. Each thread has a [`Recorder`], so nothing here takes a lock on the way.

mod kinds;
pub(crate) mod python;
mod recorder;
mod sites;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

pub use recorder::Recorder;

use crate::format::{ALIGNMENT, Header, MOST_LANES};
use crate::hook::{self, Call, THREAD, Thread};
use crate::{Clock, Mapping};

/// What both ends know of a message.
#[derive(Clone, Copy, Default)]
pub struct Envelope {
    pub id: u64,
    pub peer: u32,
    /// The peer is on another node.
    pub far: bool,
    pub tag: i32,
}

/// A collective that has started.
#[derive(Clone, Copy)]
pub struct Gathering {
    id: u64,
    members: u32,
    entered: u64,
}

struct Recording {
    file: File,
    header: &'static Header,
    /// Those of threads that have ended.
    spare: Mutex<Vec<&'static mut Recorder>>,
}

static RECORDING: OnceLock<Recording> = OnceLock::new();

/// Starts recording into a file that the launcher has prepared, and returns its clock.
pub fn start(file: OwnedFd) -> io::Result<Clock> {
    // SAFETY: the launcher wrote a header there, and the mapping stays.
    let header: &Header = unsafe { &*Mapping::new(file.as_fd(), 0, ALIGNMENT)?.leak().cast() };
    // A script may run several programs as one rank. They add to one recording.
    let _ = header.started.compare_exchange(0, Clock::agreed(&header.terms).now(), Relaxed, Relaxed);
    RECORDING.get_or_init(|| Recording { file: file.into(), header, spare: Mutex::default() });
    resume();
    hook::turn_on();
    Ok(Clock::agreed(&header.terms))
}

/// Says that the rank is in the job again.
pub fn resume() {
    if let Some(Recording { header, .. }) = RECORDING.get() {
        header.finished.store(0, Relaxed);
    }
}

/// Says that the rank has left the job. Calls that start later are not recorded.
pub fn finish() {
    if let Some(Recording { header, .. }) = RECORDING.get() {
        header.finished.store(Clock::agreed(&header.terms).now(), Relaxed);
    }
}

/// Tells this thread's recorder what its call is doing, if the call is being recorded.
#[inline(always)]
pub fn note<T>(tell: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    // SAFETY: only this thread has the recorder, and nothing that borrows it comes here.
    let recorder = unsafe { THREAD.with(|thread| thread.recorder.get()).as_mut() }?;
    recorder.is_open().then(|| tell(recorder))
}

#[inline(always)]
pub(crate) fn begin(thread: &Thread, call: Call) {
    let Some(recording) = RECORDING.get().filter(|recording| recording.header.finished.load(Relaxed) == 0) else {
        return;
    };
    if thread.recorder.get().is_null() && recording.equip(thread).is_none() {
        recording.header.unrecorded.fetch_add(1, Relaxed);
        return;
    }
    // SAFETY: as in `note`.
    let recorder = unsafe { &mut *thread.recorder.get() };
    let site = recorder.sites.find(recorder.lane, call);
    recorder.begin(site);
}

#[inline(always)]
pub(crate) fn end(thread: &Thread) {
    // SAFETY: as in `note`.
    if let Some(recorder) = unsafe { thread.recorder.get().as_mut() }.filter(|recorder| recorder.is_open()) {
        recorder.end();
    }
}

/// Hands a thread's recorder on when the thread ends.
struct Lease;

impl Drop for Lease {
    fn drop(&mut self) {
        let recorder = THREAD.with(|thread| thread.recorder.replace(std::ptr::null_mut()));
        if let Some(recording) = RECORDING.get() {
            // SAFETY: the recorder is never freed, and this thread has let go of it.
            recording.spare.lock().unwrap_or_else(PoisonError::into_inner).extend(unsafe { recorder.as_mut() });
        }
    }
}

impl Recording {
    #[cold]
    fn equip(&self, thread: &Thread) -> Option<()> {
        thread_local!(static LEASE: Lease = const { Lease });
        let mut spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        thread.recorder.set(spare.pop().or_else(|| self.new_lane())?);
        // It is gone in an exit handler, which takes back the lane that its thread has just handed on.
        let _ = LEASE.try_with(|_| ());
        Some(())
    }

    fn new_lane(&self) -> Option<&'static mut Recorder> {
        let (terms, number) = (self.header.terms, Some(self.header.lanes.load(Relaxed)).filter(|&n| n < MOST_LANES)?);
        self.file.set_len(terms.lane_offset(number + 1)).ok()?;
        let mapping = Mapping::new(self.file.as_fd(), terms.lane_offset(number), terms.lane_bytes()).ok()?;
        self.header.lanes.store(number + 1, Relaxed);
        // SAFETY: the mapping stays, and no other thread has this lane.
        let (lane, links) = unsafe { terms.lane_at(mapping.leak()) };
        Some(Box::leak(Box::new(Recorder::new(lane, links, terms))))
    }
}
