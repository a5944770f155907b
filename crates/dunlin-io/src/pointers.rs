//! Moving and asking for the file pointers.

use crate::view::View;
use crate::{File, lock};
use dunlin_engine::{Result, error};

/// What a seek counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    Start,
    Current,
    End,
}

impl File {
    fn sought(&self, view: &View, current: u64, offset: i64, whence: Whence) -> Result<u64> {
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => current,
            Whence::End => view.end_of_file(self.size()?),
        };
        match (origin as i64).saturating_add(offset) {
            ..0 => Err(error!(Arg, "offset {offset} from position {origin} is before the start of the view")),
            position => view.start_of(position).map(|_| position as u64),
        }
    }

    /// Moves this rank's pointer, in etypes.
    pub fn seek(&self, offset: i64, whence: Whence) -> Result<u64> {
        self.check_seekable()?;
        let mut state = lock(&self.state);
        state.position = self.sought(&state.view, state.position, offset, whence)?;
        Ok(state.position)
    }

    pub fn position(&self) -> Result<u64> {
        self.check_seekable().map(|()| lock(&self.state).position)
    }

    /// Moves the shared pointer. It is collective.
    pub fn seek_shared(&self, offset: i64, whence: Whence) -> Result<()> {
        self.team.same(
            "offset and whence",
            offset.wrapping_mul(3).wrapping_add(whence as i64),
            self.check_seekable(),
        )?;
        let view = self.view();
        self.shared.update_together(&self.team, |current| self.sought(&view, current, offset, whence)).map(drop)
    }

    pub fn shared_position(&self) -> Result<u64> {
        self.check_seekable().and_then(|()| self.shared.update(Ok))
    }

    /// The file's byte at which an etype of the view starts.
    pub fn byte_offset(&self, offset: i64) -> Result<u64> {
        let view = self.view();
        Ok(view.locate(view.range(view.start_of(offset)?, 1)?.start))
    }
}
