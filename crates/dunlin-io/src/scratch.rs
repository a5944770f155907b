//! Memory that is written before it is read.

use dunlin_data::Buffer;

/// It grows as needed, and is never cleared.
#[derive(Default)]
pub struct Scratch(Vec<u8>);

impl Scratch {
    /// The address of `len` bytes. What it held before may be lost.
    pub fn room(&mut self, len: usize) -> *mut u8 {
        if self.0.capacity() < len {
            self.0 = Vec::with_capacity(len);
        }
        self.0.as_mut_ptr()
    }

    pub fn buffer(&mut self, len: usize) -> Buffer {
        Buffer::contiguous(self.room(len), len)
    }
}
