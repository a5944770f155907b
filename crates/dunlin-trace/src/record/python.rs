//! Finds the Python line that called mpi4py.
//!
//! Python's own functions for that need the interpreter's lock, which mpi4py has let go. Taking it back would be slow,
//! and could wait for ever on a thread that holds it inside MPI. But a thread's frame and code stay as they are while it
//! is in a call, so this reads them directly, in the versions of CPython whose layout it knows.

use std::ffi::{CStr, c_char, c_int};
use std::sync::LazyLock;

use crate::{Line, os};

type Pointer = *const u8;

/// Offsets in CPython's structures, on a 64-bit processor.
struct Layout {
    version: &'static str,
    /// The pointers to follow from a thread's state to its frame.
    frame: &'static [usize],
    /// In a frame.
    code: usize,
    /// In code. The function's name is next.
    file: usize,
    /// The size of code without its instructions, which since 3.11 follow it.
    code_size: usize,
}

const LAYOUTS: [Layout; 8] = [
    Layout { version: "3.8.", frame: &[24], code: 32, file: 104, code_size: 176 },
    Layout { version: "3.9.", frame: &[24], code: 32, file: 104, code_size: 176 },
    Layout { version: "3.10.", frame: &[24], code: 32, file: 104, code_size: 176 },
    Layout { version: "3.11.", frame: &[56, 8], code: 32, file: 112, code_size: 184 },
    Layout { version: "3.12.", frame: &[56, 0], code: 0, file: 112, code_size: 192 },
    Layout { version: "3.13.", frame: &[72], code: 0, file: 112, code_size: 200 },
    Layout { version: "3.14.", frame: &[72], code: 0, file: 112, code_size: 208 },
    Layout { version: "3.15.", frame: &[72], code: 0, file: 112, code_size: 208 },
];
/// From this row on, a frame is not an object, and points at its instruction.
const FIRST_BARE_FRAMES: usize = 3;
const INSTRUCTION_IN_FRAME: usize = 56;
const TYPE_IN_OBJECT: usize = 8;
const SIZE_IN_TYPE: usize = 32;
/// A frame's reference to its code may have flags here.
const FLAG_BITS: usize = 3;

/// Its functions only read, so they need no lock.
struct Python {
    layout: &'static Layout,
    has_bare_frames: bool,
    code_type: usize,
    is_running: unsafe extern "C" fn() -> c_int,
    this_thread: unsafe extern "C" fn() -> Pointer,
    line_of_frame: unsafe extern "C" fn(Pointer) -> c_int,
    line_of_offset: unsafe extern "C" fn(Pointer, c_int) -> c_int,
    length: unsafe extern "C" fn(Pointer) -> isize,
    character: unsafe extern "C" fn(Pointer, isize) -> u32,
}

/// # Safety
/// There is a pointer at `offset` in the structure.
#[inline(always)]
unsafe fn field(structure: Pointer, offset: usize) -> Option<Pointer> {
    // SAFETY: the caller's promise.
    Some(unsafe { structure.add(offset).cast::<Pointer>().read() }).filter(|pointer| !pointer.is_null())
}

static PYTHON: LazyLock<Option<Python>> = LazyLock::new(|| {
    // SAFETY: these are the types that Python's manual gives, and a type is longer than the offset in any build.
    unsafe {
        let version = CStr::from_ptr(os::symbol::<unsafe extern "C" fn() -> *const c_char>("Py_GetVersion")?());
        let number = version.to_str().ok()?.split(' ').next()?;
        // A release candidate may differ from its release.
        let is_final = |patch: &str| patch.parse::<u32>().is_ok();
        let row = LAYOUTS.iter().position(|layout| number.strip_prefix(layout.version).is_some_and(is_final))?;
        // Builds without the lock, or for debugging, have longer objects.
        let code_type: Pointer = os::symbol("PyCode_Type")?;
        (field(code_type, SIZE_IN_TYPE)?.addr() == LAYOUTS[row].code_size).then_some(())?;
        Some(Python {
            layout: &LAYOUTS[row],
            has_bare_frames: row >= FIRST_BARE_FRAMES,
            code_type: code_type.addr(),
            is_running: os::symbol("Py_IsInitialized")?,
            this_thread: os::symbol("PyGILState_GetThisThreadState")?,
            line_of_frame: os::symbol("PyFrame_GetLineNumber")?,
            line_of_offset: os::symbol("PyCode_Addr2Line")?,
            length: os::symbol("PyUnicode_GetLength")?,
            character: os::symbol("PyUnicode_ReadChar")?,
        })
    }
});

/// The Python function that this thread is running. It is valid until the MPI call returns.
pub struct Frame {
    python: &'static Python,
    code: Pointer,
    /// Strings.
    file: Pointer,
    function: Pointer,
    /// The instruction's offset in a bare frame, or else the line.
    position: c_int,
}

impl Frame {
    #[inline(always)]
    pub fn current() -> Option<Frame> {
        let python = PYTHON.as_ref()?;
        let layout = python.layout;
        // SAFETY: the layout is this Python's, and only this thread changes its state and its running frame.
        unsafe {
            let thread = ((python.is_running)() != 0).then(|| (python.this_thread)()).filter(|it| !it.is_null())?;
            let frame = layout.frame.iter().try_fold(thread, |structure, &offset| field(structure, offset))?;
            let code = field(frame, layout.code)?.map_addr(|address| address & !FLAG_BITS);
            (!code.is_null() && field(code, TYPE_IN_OBJECT)?.addr() == python.code_type).then_some(())?;
            let position = match python.has_bare_frames {
                true => {
                    field(frame, INSTRUCTION_IN_FRAME)?.addr().wrapping_sub(code.addr() + layout.code_size) as c_int
                }
                false => (python.line_of_frame)(frame),
            };
            let (file, function) = (field(code, layout.file)?, field(code, layout.file + size_of::<Pointer>())?);
            Some(Frame { python, code, file, function, position })
        }
    }

    /// The names count too, since new code may get the address of some that has been freed.
    #[inline(always)]
    pub fn key(&self) -> (usize, usize) {
        let names = self.file.addr().rotate_left(16) ^ self.function.addr().rotate_left(32);
        (self.code.addr(), names ^ self.position as usize)
    }

    pub fn line(&self) -> Line {
        let Frame { python, code, position, .. } = *self;
        // SAFETY: running code keeps its table of lines and its names, and they never change.
        unsafe {
            let line = if python.has_bare_frames { (python.line_of_offset)(code, position) } else { position };
            let text = |string| {
                let characters = (0..(python.length)(string)).map(|index| (python.character)(string, index));
                characters.map(|it| char::from_u32(it).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
            };
            Line { function: Some(text(self.function)), file: Some(text(self.file)), line: line.max(0) as u32 }
        }
    }
}
