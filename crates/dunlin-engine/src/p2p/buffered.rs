//! Buffered sends. The attached buffer sets how many bytes may wait; the copies themselves are on the heap, so the
//! space never fragments.

use crate::protocol::{Manner, Route};
use crate::request::Owner;
use crate::span::{Source, Span};
use crate::{CommId, Engine, Mpi, Result, error};

pub struct AttachedBuffer {
    address: *mut u8,
    size: usize,
    used: usize,
    messages: usize,
}

impl Engine {
    /// `size` is `usize::MAX` for `MPI_BUFFER_AUTOMATIC`.
    pub fn attach_buffer(&mut self, address: *mut u8, size: usize) -> Result<()> {
        if self.attached.is_some() {
            return Err(error!(Buffer, "a buffer is already attached"));
        }
        self.attached = Some(AttachedBuffer { address, size, used: 0, messages: 0 });
        Ok(())
    }

    /// # Safety
    /// The span can be read during the call.
    pub(super) unsafe fn send_buffered(&mut self, comm: CommId, route: Route, span: Span) -> Result<()> {
        let len = span.len();
        let free = |engine: &Self| engine.attached.as_ref().map(|attached| attached.size - attached.used);
        // Earlier messages may have been accepted since the program last called MPI.
        while free(self).is_some_and(|free| free < len) && self.step_messages() {}
        match free(self) {
            None => return Err(error!(Buffer, "no buffer is attached for this message of {len} bytes")),
            Some(free) if free < len => {
                return Err(error!(Buffer, "the message has {len} bytes, but the attached buffer has {free} free"));
            }
            Some(_) => {}
        }
        // SAFETY: the caller's promise, and the request owns its copy.
        unsafe {
            if !self.send_now(route, &span, 1) {
                self.check_request_room()?;
                let attached = self.attached.as_mut().expect("it has room");
                (attached.used, attached.messages) = (attached.used + len, attached.messages + 1);
                let manner = Manner { synchronous: false, attended: false, unit: 1 };
                self.start_send(comm, Owner::AttachedBuffer, route, span.to_owned(), manner);
                self.send_turn(route.peer);
            }
        }
        Ok(())
    }

    pub(crate) fn return_buffer_space(&mut self, len: usize) {
        let attached = self.attached.as_mut().expect("a buffer is not detached while in use");
        (attached.used, attached.messages) = (attached.used - len, attached.messages - 1);
    }
}

impl Mpi {
    /// Waits until every buffered message has left.
    pub fn flush_buffer(&mut self) {
        self.wait_until(|engine| engine.attached.as_ref().is_none_or(|attached| attached.messages == 0));
    }

    /// Flushes the buffer, and returns what was given to [`Engine::attach_buffer`], if anything was.
    pub fn detach_buffer(&mut self) -> Option<(*mut u8, usize)> {
        self.flush_buffer();
        self.attached.take().map(|attached| (attached.address, attached.size))
    }
}
