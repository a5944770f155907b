//! Starting, completing, cancelling and freeing requests.

use super::{enter, generalized};
use crate::args::{Array, Field, Handle, HandleSlice, Handles, Request, StatusArg, StatusPlace, length};
use crate::fault::{Fault, Result};
use dunlin_engine::{Engine, Mpi, RequestId, RequestState, Status};

impl From<RequestId> for Request {
    #[inline(always)]
    fn from(id: RequestId) -> Self {
        Self::from_bits(id.bits())
    }
}

impl Request {
    /// The engine checks the id when it is used.
    #[inline(always)]
    pub(crate) fn id(self) -> Result<RequestId> {
        self.bits().map(RequestId::from_bits).ok_or_else(|| self.invalid())
    }

    #[inline(always)]
    fn state(self, engine: &Engine) -> Result<RequestState> {
        Ok(if self == Self::NULL { RequestState::Inactive } else { engine.request_state(self.id()?)? })
    }
}

/// The three families of calls.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Wait,
    Test,
    /// Tests, but leaves the requests as they are.
    GetStatus,
}

impl Manner {
    /// Makes progress until `look` finds something, for as long as this manner allows.
    #[inline(always)]
    fn until<T>(self, mpi: &mut Mpi, mut look: impl FnMut(&Engine) -> Result<Option<T>>) -> Result<Option<T>> {
        let mut found = Ok(None);
        let done = |engine: &mut Engine| {
            found = look(engine);
            !matches!(found, Ok(None))
        };
        if self == Self::Wait {
            mpi.wait_until(done);
        } else {
            mpi.poll_until(done);
        }
        found
    }

    /// Reports on a request, first waiting for it if it is pending.
    #[inline(always)]
    fn conclude(self, mpi: &mut Mpi, request: &mut Request, status: StatusPlace) -> Result<()> {
        if *request == RequestId::SENT.into() && self != Self::GetStatus {
            *request = Request::NULL;
            return status.report(Status::EMPTY);
        }
        if self != Self::GetStatus
            && let Some(received) = request.bits().and_then(|bits| mpi.try_wait(RequestId::from_bits(bits)))
        {
            *request = Request::NULL;
            return status.report(received);
        }
        let mut handle = *request;
        let outcome = self.conclude_any(mpi, &mut handle, status);
        *request = handle;
        outcome
    }

    #[inline(never)]
    fn conclude_any(self, mpi: &mut Mpi, request: &mut Request, status: StatusPlace) -> Result<()> {
        match request.state(mpi)? {
            RequestState::Inactive => return status.report_empty(),
            RequestState::Pending => mpi.wait_for(request.id()?)?,
            RequestState::Complete => {}
        }
        let id = request.id()?;
        if generalized::any_exist() && generalized::is_one(id) {
            if self != Self::GetStatus {
                *request = Request::NULL;
            }
            return generalized::conclude(mpi, id, status, self != Self::GetStatus);
        }
        let (comm, persistent) = (mpi.request_comm(id), mpi.is_persistent(id));
        let outcome = if self == Self::GetStatus { mpi.request_status(id)? } else { mpi.retire(id) };
        if self != Self::GetStatus && !persistent {
            *request = Request::NULL;
        }
        status.report(outcome).map_err(|fault| fault.on(comm))
    }

    #[inline(always)]
    fn conclude_at(self, mpi: &mut Mpi, list: HandleSlice<Request>, index: usize, status: StatusPlace) -> Result<()> {
        let mut request = list.get(index);
        let outcome = self.conclude(mpi, &mut request, status);
        if self != Self::GetStatus {
            list.set(index, request);
        }
        outcome
    }

    #[inline(always)]
    fn one(self, request: &mut Request, status: StatusArg) -> Result<bool> {
        let (mut mpi, status, handle) = (enter()?, status.place()?, *request);
        if self != Self::Wait && handle.state(&mpi)? == RequestState::Pending && !mpi.test(handle.id()?)? {
            return Ok(false);
        }
        self.conclude(&mut mpi, request, status).map(|()| true)
    }

    #[inline(always)]
    fn all(self, call: &str, count: i32, requests: Handles<Request>, statuses: StatusArg) -> Result<bool> {
        let (mut mpi, list) = (enter()?, requests.first(length("count", count)?)?);
        let (statuses, mut settled, mut failure) = (statuses.places(list.len())?, 0, None);
        let none_pending = |engine: &Engine| {
            while settled < list.len() && list.get(settled).state(engine)? != RequestState::Pending {
                settled += 1;
            }
            Ok((settled == list.len()).then_some(()))
        };
        if self != Self::Wait && self.until(&mut mpi, none_pending)?.is_none() {
            return Ok(false);
        }
        for index in 0..list.len() {
            let outcome = self.conclude_at(&mut mpi, list, index, statuses.at(index));
            if outcome.is_err() || failure.is_some() {
                failure = note_errors(call, statuses, index, outcome, failure)?;
            } else if !statuses.abi.is_standard() {
                // The standard leaves the field alone, but programs for MPICH's ABI read it.
                statuses.at(index).set(Field::Error, 0);
            }
        }
        failure.map_or(Ok(true), Err)
    }

    /// The first complete request; `Some(None)` if none is active.
    #[inline(always)]
    fn first_complete(self, mpi: &mut Mpi, list: HandleSlice<Request>) -> Result<Option<Option<usize>>> {
        self.until(mpi, |engine| {
            let mut any_pending = false;
            for (index, request) in list.iter().enumerate() {
                match request.state(engine)? {
                    RequestState::Complete => return Ok(Some(Some(index))),
                    state => any_pending |= state == RequestState::Pending,
                }
            }
            Ok((!any_pending).then_some(None))
        })
    }

    /// Gives the flag, and sets `index` even if the request failed.
    #[inline(always)]
    fn any(self, count: i32, requests: Handles<Request>, index: &mut Option<usize>, status: StatusArg) -> Result<bool> {
        let (mut mpi, list, status) = (enter()?, requests.first(length("count", count)?)?, status.place()?);
        let found = self.first_complete(&mut mpi, list)?;
        *index = found.flatten();
        match found {
            None => return Ok(false),
            Some(None) => status.report_empty()?,
            Some(Some(index)) => self.conclude_at(&mut mpi, list, index, status)?,
        }
        Ok(true)
    }

    /// Sets `outcount` even if some requests failed.
    #[inline(always)]
    fn some(
        self,
        call: &str,
        (count, requests): (i32, Handles<Request>),
        outcount: &mut Option<usize>,
        indices: Array<i32>,
        statuses: StatusArg,
    ) -> Result<()> {
        let (mut mpi, list) = (enter()?, requests.first(length("incount", count)?)?);
        let (statuses, mut failure) = (statuses.places(list.len())?, None);
        indices.check(list.len())?;
        let found = self.first_complete(&mut mpi, list)?;
        *outcount = (found != Some(None)).then_some(0);
        for index in found.flatten().unwrap_or(list.len())..list.len() {
            if let Some(done) = outcount
                && list.get(index).state(&mpi)? == RequestState::Complete
            {
                indices.after(*done).write([index as i32])?;
                let outcome = self.conclude_at(&mut mpi, list, index, statuses.at(*done));
                if outcome.is_err() || failure.is_some() {
                    failure = note_errors(call, statuses, *done, outcome, failure)?;
                }
                *done += 1;
            }
        }
        failure.map_or(Ok(()), Err)
    }
}

/// Once one request has failed, every status has its error set. Gives the first failure.
#[cold]
#[inline(never)]
fn note_errors(
    call: &str,
    statuses: StatusPlace,
    index: usize,
    outcome: Result<()>,
    first: Option<Fault>,
) -> Result<Option<Fault>> {
    let Err(mut fault) = outcome else {
        statuses.at(index).set(Field::Error, 0);
        return Ok(first);
    };
    if fault.is_about_handle() {
        return Err(fault);
    }
    if first.is_none() {
        (0..index).for_each(|earlier| statuses.at(earlier).set(Field::Error, 0));
    }
    statuses.at(index).set(Field::Error, fault.code(statuses.abi, call));
    Ok(first.or(Some(fault.in_status())))
}

type List = Handles<Request>;
type Index<'a> = &'a mut Option<usize>;

/// A call that fails has still completed its requests, so the flag is true unless it finds them pending.
#[inline(always)]
fn set_flag(flag: &mut bool, outcome: Result<bool>) -> Result<()> {
    *flag = !matches!(outcome, Ok(false));
    outcome.map(drop)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn wait(request: &mut Request, status: StatusArg) -> Result<()> {
    Manner::Wait.one(request, status).map(drop)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn test(request: &mut Request, flag: &mut bool, status: StatusArg) -> Result<()> {
    set_flag(flag, Manner::Test.one(request, status))
}

pub fn request_get_status(mut request: Request, flag: &mut bool, status: StatusArg) -> Result<()> {
    set_flag(flag, Manner::GetStatus.one(&mut request, status))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn waitall(count: i32, requests: List, statuses: StatusArg) -> Result<()> {
    Manner::Wait.all("MPI_Waitall", count, requests, statuses).map(drop)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn testall(count: i32, requests: List, flag: &mut bool, statuses: StatusArg) -> Result<()> {
    set_flag(flag, Manner::Test.all("MPI_Testall", count, requests, statuses))
}

pub fn request_get_status_all(count: i32, requests: List, flag: &mut bool, statuses: StatusArg) -> Result<()> {
    set_flag(flag, Manner::GetStatus.all("MPI_Request_get_status_all", count, requests, statuses))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn waitany(count: i32, requests: List, index: Index, status: StatusArg) -> Result<()> {
    Manner::Wait.any(count, requests, index, status).map(drop)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn testany(count: i32, requests: List, index: Index, flag: &mut bool, status: StatusArg) -> Result<()> {
    set_flag(flag, Manner::Test.any(count, requests, index, status))
}

pub fn request_get_status_any(
    count: i32,
    requests: List,
    index: Index,
    flag: &mut bool,
    status: StatusArg,
) -> Result<()> {
    set_flag(flag, Manner::GetStatus.any(count, requests, index, status))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn waitsome(count: i32, requests: List, done: Index, indices: Array<i32>, statuses: StatusArg) -> Result<()> {
    Manner::Wait.some("MPI_Waitsome", (count, requests), done, indices, statuses)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn testsome(count: i32, requests: List, done: Index, indices: Array<i32>, statuses: StatusArg) -> Result<()> {
    Manner::Test.some("MPI_Testsome", (count, requests), done, indices, statuses)
}

pub fn request_get_status_some(
    count: i32,
    list: List,
    done: Index,
    indices: Array<i32>,
    statuses: StatusArg,
) -> Result<()> {
    Manner::GetStatus.some("MPI_Request_get_status_some", (count, list), done, indices, statuses)
}

/// Gives an error about a request to the handler of its communicator.
#[inline(always)]
fn blame(mpi: &Mpi, id: RequestId, outcome: dunlin_engine::Result<()>) -> Result<()> {
    outcome.map_err(|error| Fault::from(error).on(mpi.request_comm(id)))
}

fn start_one(mpi: &mut Mpi, request: Request) -> Result<()> {
    let id = request.id()?;
    // SAFETY: the C caller promises that the request's buffers are still valid.
    let outcome = unsafe { mpi.start(id) };
    blame(mpi, id, outcome)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn start(request: &mut Request) -> Result<()> {
    start_one(&mut enter()?, *request)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn startall(count: i32, requests: List) -> Result<()> {
    let mut mpi = enter()?;
    requests.first(length("count", count)?)?.iter().try_for_each(|request| start_one(&mut mpi, request))
}

pub fn cancel(request: &mut Request) -> Result<()> {
    let (mut mpi, id) = (enter()?, request.id()?);
    if generalized::any_exist() && generalized::is_one(id) {
        return generalized::call_cancel(mpi, id);
    }
    let outcome = mpi.cancel(id);
    blame(&mpi, id, outcome)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn request_free(request: &mut Request) -> Result<()> {
    let (mut mpi, id) = (enter()?, request.id()?);
    mpi.free_request(id)?;
    *request = Request::NULL;
    if generalized::any_exist() { generalized::note(mpi, id, generalized::Event::Freed) } else { Ok(()) }
}
