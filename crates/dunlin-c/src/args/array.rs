//! Arrays and strings. Their lengths come from other arguments, so a body says how much it reads or writes.

use super::{Address, FromC, Handle, RawHandle};
use crate::abi::Dialect;
use crate::constants::standard;
use crate::fault::{Result, fault, null_pointer};
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// The value of `MPI_UNWEIGHTED` in both ABIs.
pub const UNWEIGHTED: usize = standard::UNWEIGHTED as usize;
/// The value of `MPI_WEIGHTS_EMPTY` in both ABIs.
pub const WEIGHTS_EMPTY: usize = standard::WEIGHTS_EMPTY as usize;

/// Checks the argument that gives an array's length.
#[inline(always)]
pub fn length(name: &'static str, value: impl Into<i64>) -> Result<usize> {
    let value = value.into();
    usize::try_from(value).map_err(|_| match name {
        "count" | "incount" => fault!(Count, "{name} {value} is negative"),
        _ => fault!(Arg, "{name} {value} is negative"),
    })
}

/// An array with the same type in every ABI and form.
#[derive(Clone, Copy)]
pub struct Array<T> {
    start: *mut T,
    pub name: &'static str,
}

impl<T> FromC<*mut T> for Array<T> {
    #[inline(always)]
    unsafe fn from_c(start: *mut T, _: &'static Dialect, name: &'static str) -> Self {
        Self { start, name }
    }
}

impl FromC<*mut i32> for Array<[i32; 3]> {
    unsafe fn from_c(start: *mut i32, _: &'static Dialect, name: &'static str) -> Self {
        Self { start: start.cast(), name }
    }
}

/// The place for a pointer, which C passes as `void *`.
impl FromC<*mut u8> for Array<usize> {
    unsafe fn from_c(start: *mut u8, _: &'static Dialect, name: &'static str) -> Self {
        Self { start: start.cast(), name }
    }
}

impl<T> Array<T> {
    /// An empty array may be anywhere. No other lies in the first page, where null and the sentinels are.
    #[inline(always)]
    fn start(&self, length: usize) -> Result<*mut T> {
        if length == 0 {
            Ok(NonNull::dangling().as_ptr())
        } else if self.start.addr() <= WEIGHTS_EMPTY {
            Err(null_pointer(self.name))
        } else {
            Ok(self.start)
        }
    }

    #[inline(always)]
    pub fn check(&self, length: usize) -> Result<()> {
        self.start(length).map(drop)
    }

    /// The rest of the array, past `count` elements.
    #[inline(always)]
    pub fn after(&self, count: usize) -> Self {
        Self { start: self.start.wrapping_add(count), name: self.name }
    }

    #[inline(always)]
    pub fn read(&self, length: usize) -> Result<&[T]> {
        // SAFETY: the C caller promises an array of the length that the standard gives it.
        Ok(unsafe { std::slice::from_raw_parts(self.start(length)?, length) })
    }

    /// Writes `values` to the start of the array.
    #[inline(always)]
    pub fn write(&self, values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> Result<()> {
        let values = values.into_iter();
        let (start, length) = (self.start(values.len())?, values.len());
        for (index, value) in (0..length).zip(values) {
            // SAFETY: the C caller promises room for what the standard says is written.
            unsafe { start.add(index).write(value) };
        }
        Ok(())
    }

    pub fn is_null(&self) -> bool {
        self.start.is_null()
    }

    pub fn is_unweighted(&self) -> bool {
        self.start.addr() == UNWEIGHTED
    }
}

/// An array of counts or displacements, which are wider in a `_c` form.
#[derive(Clone, Copy)]
pub enum Counts {
    Int(Array<i32>),
    Large(Array<i64>),
}

impl FromC<*mut i32> for Counts {
    #[inline(always)]
    unsafe fn from_c(start: *mut i32, _: &'static Dialect, name: &'static str) -> Self {
        Self::Int(Array { start, name })
    }
}

impl FromC<*mut i64> for Counts {
    #[inline(always)]
    unsafe fn from_c(start: *mut i64, _: &'static Dialect, name: &'static str) -> Self {
        Self::Large(Array { start, name })
    }
}

impl Counts {
    #[inline]
    pub fn read(&self, length: usize) -> Result<impl ExactSizeIterator<Item = i64> + Clone> {
        let (int, large) = match self {
            Self::Int(array) => (array.read(length)?, &[][..]),
            Self::Large(array) => (&[][..], array.read(length)?),
        };
        Ok((0..length).map(move |index| int.get(index).map_or_else(|| large[index], |&value| value.into())))
    }

    pub fn to_vec(self, length: usize) -> Result<Vec<i64>> {
        Ok(self.read(length)?.collect())
    }
}

/// An array of handles.
#[derive(Clone, Copy)]
pub struct Handles<H> {
    array: Array<u8>,
    abi: &'static Dialect,
    kind: PhantomData<H>,
}

impl<R: RawHandle, H> FromC<*mut R> for Handles<H> {
    #[inline(always)]
    unsafe fn from_c(start: *mut R, abi: &'static Dialect, name: &'static str) -> Self {
        Self { array: Array { start: start.cast(), name }, abi, kind: PhantomData }
    }
}

impl<H: Handle> Handles<H> {
    #[inline(always)]
    pub fn first(self, length: usize) -> Result<HandleSlice<H>> {
        Ok(HandleSlice { start: self.array.start(length)?, length, abi: self.abi, kind: PhantomData })
    }
}

/// An array of handles whose length is known.
#[derive(Clone, Copy)]
pub struct HandleSlice<H> {
    start: *mut u8,
    length: usize,
    abi: &'static Dialect,
    kind: PhantomData<H>,
}

impl<H: Handle> HandleSlice<H> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> H {
        assert!(index < self.length);
        // SAFETY: the C caller promises `length` handles of its ABI.
        let raw = unsafe {
            if self.abi.wide_handles {
                self.start.cast::<usize>().add(index).read().to_wide()
            } else {
                self.start.cast::<i32>().add(index).read().to_wide()
            }
        };
        H::import(raw, self.abi)
    }

    #[inline(always)]
    pub fn set(self, index: usize, handle: H) {
        assert!(index < self.length);
        let raw = handle.export(self.abi);
        // SAFETY: as in `get`; bodies write only to arrays that the standard lets them.
        unsafe {
            if self.abi.wide_handles {
                self.start.cast::<usize>().add(index).write(RawHandle::narrow(raw));
            } else {
                self.start.cast::<i32>().add(index).write(RawHandle::narrow(raw));
            }
        }
    }

    #[inline(always)]
    pub fn iter(self) -> impl ExactSizeIterator<Item = H> + Clone {
        (0..self.length).map(move |index| self.get(index))
    }
}

/// For a `void *` whose type depends on other arguments.
impl Address {
    pub fn array<T>(self) -> Array<T> {
        Array { start: self.start.cast(), name: self.name }
    }

    pub fn text(self) -> Text {
        Text(self.array())
    }

    pub fn handles<H>(self) -> Handles<H> {
        Handles { array: self.array(), abi: self.abi, kind: PhantomData }
    }
}

/// A C string.
#[derive(Clone, Copy)]
pub struct Text(Array<u8>);

impl FromC<*mut u8> for Text {
    unsafe fn from_c(start: *mut u8, _: &'static Dialect, name: &'static str) -> Self {
        Self(Array { start, name })
    }
}

impl Text {
    pub fn is_null(&self) -> bool {
        self.0.start.is_null()
    }

    pub fn read(&self) -> Result<&[u8]> {
        // SAFETY: the C caller promises a string that ends in a zero.
        Ok(unsafe { CStr::from_ptr(self.0.start(1)?.cast()) }.to_bytes())
    }

    /// The name of an object: cut to the longest allowed, and without spaces at its end.
    pub fn object_name(&self) -> Result<&[u8]> {
        let name = self.read()?;
        Ok(name[..name.len().min(standard::MAX_OBJECT_NAME as usize - 1)].trim_ascii_end())
    }

    /// Writes as much of `text` as fits in `room` bytes along with a closing zero, and gives that length.
    pub fn write(&self, text: impl AsRef<[u8]>, room: i32) -> Result<i32> {
        let Ok(limit) = usize::try_from(room.saturating_sub(1)) else { return Ok(0) };
        let text = &text.as_ref()[..text.as_ref().len().min(limit)];
        self.0.write([text, &[0]].concat())?;
        Ok(text.len() as i32)
    }
}

/// An array of C strings.
#[derive(Clone, Copy)]
pub struct Texts(Array<*mut u8>);

/// An array of those.
#[derive(Clone, Copy)]
pub struct TextLists(Array<*mut *mut u8>);

impl FromC<*mut u8> for Texts {
    unsafe fn from_c(start: *mut u8, _: &'static Dialect, name: &'static str) -> Self {
        Self(Array { start: start.cast(), name })
    }
}

impl FromC<*mut u8> for TextLists {
    unsafe fn from_c(start: *mut u8, _: &'static Dialect, name: &'static str) -> Self {
        Self(Array { start: start.cast(), name })
    }
}

impl Texts {
    pub fn get(self, index: usize) -> Result<Text> {
        Ok(Text(Array { start: self.0.read(index + 1)?[index], name: self.0.name }))
    }

    /// The strings before the first null pointer. A null array has none.
    pub fn iter(self) -> impl Iterator<Item = Text> {
        (0..).map_while(move |index| self.get(index).ok().filter(|text| !text.is_null()))
    }
}

impl TextLists {
    /// A null array stands for empty lists.
    pub fn get(self, index: usize) -> Result<Texts> {
        let start = if self.0.is_null() { std::ptr::null_mut() } else { self.0.read(index + 1)?[index] };
        Ok(Texts(Array { start, name: self.0.name }))
    }
}
