//! Data representations: how numbers are stored in a file.

use crate::Direction;
use dunlin_data::{Buffer, DataError, Datatype, Named};
use dunlin_engine::{Error, Result, error};
use std::sync::Arc;

#[derive(Clone)]
pub enum Representation {
    Native,
    External32,
    /// One of the program's, with the bytes that it stores for each basic type. Each access brings its [`Converter`].
    Registered(Arc<dyn Fn(Named) -> Result<usize> + Send + Sync>),
}

/// Converts between the program's items and stored bytes. It is given the stored bytes, the number of basic elements in
/// them, which fits an `int`, and the number of elements before them.
pub type Converter = Box<dyn Fn(*mut u8, usize, usize) -> Result<()>>;

/// The program's side of an access.
pub struct Items {
    /// It holds whole items of `datatype`.
    pub memory: Buffer,
    pub datatype: Datatype,
    /// Without one, a registered representation stores the bytes as they are.
    pub converter: Option<Converter>,
}

const ELEMENTS_AT_A_TIME: usize = 1 << 30;

struct Refusal(Error);

impl From<DataError> for Refusal {
    fn from(cause: DataError) -> Self {
        Self(error!(Type, "in the file's data representation, {cause}"))
    }
}

impl Representation {
    /// The layout of a type in the file.
    pub(crate) fn stored(&self, datatype: &Datatype) -> Result<Datatype> {
        let stored = match self {
            Self::Native => Ok(datatype.clone()),
            Self::External32 => datatype.stored(&mut |named| Ok(named.external_size())),
            Self::Registered(size_of) => datatype.stored(&mut |named| size_of(named).map_err(Refusal)),
        };
        stored.map_err(|Refusal(error)| error)
    }

    /// Room for the stored form of the items, unless that is their packed form.
    pub(crate) fn stage(&self, items: &Items) -> Result<Option<Vec<u8>>> {
        let size = match self {
            Self::Native => return Ok(None),
            Self::External32 => items.datatype.external_size(),
            Self::Registered(_) => self.stored(&items.datatype)?.size(),
        };
        if let (Self::Registered(_), None) = (self, &items.converter) {
            return match items.datatype.size() {
                native if native == size => Ok(None),
                native => Err(error!(Conversion, "no function converts between items of {native} and {size} bytes")),
            };
        }
        let (len, mut room) = (items.count().saturating_mul(size), Vec::new());
        room.try_reserve_exact(len)
            .map_err(|_| error!(NoMem, "there is no memory for {len} bytes of converted data"))?;
        room.resize(len, 0);
        Ok(Some(room))
    }

    /// Converts the whole elements in `stored` in the direction of an access, and gives their packed bytes in memory.
    ///
    /// # Safety
    /// The items are valid for the direction. To be written, `stored` is all that [`Self::stage`] gave.
    pub(crate) unsafe fn convert(&self, direction: Direction, items: &Items, stored: &mut [u8]) -> Result<usize> {
        let (Items { memory, datatype, converter }, start) = (items, stored.as_mut_ptr());
        // SAFETY: the caller's promise.
        unsafe {
            match (self, converter, direction) {
                (Self::Registered(size_of), Some(converter), _) => items.convert_by(&**size_of, converter, stored),
                (.., Direction::Read) => Ok(datatype.decode_external(start, stored.len(), memory)),
                (.., Direction::Write) => {
                    datatype.encode_external(memory, start);
                    Ok(memory.len())
                }
            }
        }
    }
}

impl Items {
    fn count(&self) -> usize {
        self.memory.len() / self.datatype.size().max(1)
    }

    fn convert_by(
        &self,
        size_of: &dyn Fn(Named) -> Result<usize>,
        converter: &Converter,
        stored: &mut [u8],
    ) -> Result<usize> {
        let mut sizes = [0; Named::ALL.len()];
        self.datatype
            .stored(&mut |named| size_of(named).inspect(|&size| sizes[named as usize] = size).map_err(Refusal))
            .map_err(|Refusal(error)| error)?;
        // Each call's first element and first stored byte, and then the ends.
        let mut cuts = vec![(0, 0)];
        let (mut elements, mut bytes, mut packed, mut is_cut_off) = (0, 0, 0, false);
        self.datatype.for_each_basic(self.count(), &mut |named, length| {
            let size = sizes[named as usize];
            let whole = if is_cut_off { 0 } else { length.min((stored.len() - bytes) / size.max(1)) };
            while let cut = cuts.len() * ELEMENTS_AT_A_TIME
                && cut < elements + whole
            {
                cuts.push((cut, bytes + (cut - elements) * size));
            }
            (elements, bytes, packed) = (elements + whole, bytes + whole * size, packed + whole * named.size());
            is_cut_off |= whole < length;
        });
        cuts.push((elements, bytes));
        for &[(first, byte), (end, _)] in cuts.array_windows().filter(|[from, to]| from.0 < to.0) {
            converter(stored[byte..].as_mut_ptr(), end - first, first)?;
        }
        Ok(packed)
    }
}
