//! Finds the Python line that called mpi4py, through the interpreter's public C functions.
//!
//! They need the interpreter's lock, which mpi4py has let go. Taking it back could wait for ever on a thread that
//! holds it inside MPI, so this gives up unless the caller is the interpreter's only thread.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::sync::LazyLock;

use crate::{Line, os};

type Pointer = *mut c_void;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            /// A frame's position in its code, which before Python 3.11 takes the slower search for its line.
            position: unsafe extern "C" fn(Pointer) -> c_int,
        }

        static API: LazyLock<Option<Api>> = LazyLock::new(|| {
            // SAFETY: these are the types that Python's manual gives.
            unsafe {
                let position = os::function("PyFrame_GetLasti").or(os::function("PyFrame_GetLineNumber"))?;
                Some(Api { $($name: os::function(stringify!($name))?,)* position })
            }
        });
    };
}

functions! {
    Py_IsInitialized() -> c_int;
    PyGILState_GetThisThreadState() -> Pointer;
    PyThreadState_GetInterpreter(Pointer) -> Pointer;
    PyInterpreterState_ThreadHead(Pointer) -> Pointer;
    PyThreadState_Next(Pointer) -> Pointer;
    PyGILState_Ensure() -> c_int;
    PyGILState_Release(c_int);
    PyErr_Occurred() -> Pointer;
    PyErr_Clear();
    PyEval_GetFrame() -> Pointer;
    PyFrame_GetCode(Pointer) -> Pointer;
    PyFrame_GetLineNumber(Pointer) -> c_int;
    PyObject_GetAttrString(Pointer, *const c_char) -> Pointer;
    PyUnicode_AsUTF8AndSize(Pointer, *mut c_long) -> *const c_char;
    Py_IncRef(Pointer);
    Py_DecRef(Pointer);
}

/// The Python function that is running, while the interpreter's lock is held.
pub struct Frame {
    api: &'static Api,
    lock: c_int,
    frame: Pointer,
    code: Pointer,
}

impl Frame {
    /// It may run the garbage collector, and so any of the program's code.
    pub fn current() -> Option<Frame> {
        let api = API.as_ref()?;
        // SAFETY: until the lock is held, this reads only this thread's own state and its interpreter's. A frame that
        // is running outlives this call.
        unsafe {
            let thread = ((api.Py_IsInitialized)() != 0).then(|| (api.PyGILState_GetThisThreadState)())?;
            let is_alone = !thread.is_null()
                && (api.PyInterpreterState_ThreadHead)((api.PyThreadState_GetInterpreter)(thread)) == thread
                && (api.PyThreadState_Next)(thread).is_null();
            let lock = is_alone.then(|| (api.PyGILState_Ensure)())?;
            let frame = (api.PyErr_Occurred)().is_null().then(|| (api.PyEval_GetFrame)());
            match frame.filter(|frame| !frame.is_null()) {
                Some(frame) => Some(Frame { api, lock, frame, code: (api.PyFrame_GetCode)(frame) }),
                None => {
                    (api.PyGILState_Release)(lock);
                    None
                }
            }
        }
    }

    /// The code's address and the position in it.
    pub fn key(&self) -> (usize, usize) {
        // SAFETY: the lock is held.
        (self.code.addr(), unsafe { (self.api.position)(self.frame) } as usize)
    }

    /// It also keeps the code alive, so that no other gets its key.
    pub fn line(&self) -> Line {
        // SAFETY: the lock is held.
        let line = unsafe {
            (self.api.Py_IncRef)(self.code);
            (self.api.PyFrame_GetLineNumber)(self.frame)
        };
        Line { function: self.text(c"co_name"), file: self.text(c"co_filename"), line: line.max(0) as u32 }
    }

    fn text(&self, attribute: &CStr) -> Option<String> {
        let api = self.api;
        // SAFETY: the lock is held, and the bytes are copied while their object lives. No error was set before.
        unsafe {
            let (object, mut length) = ((api.PyObject_GetAttrString)(self.code, attribute.as_ptr()), 0);
            let start = (!object.is_null()).then(|| (api.PyUnicode_AsUTF8AndSize)(object, &mut length));
            let bytes = start.filter(|start| !start.is_null());
            let bytes = bytes.map(|start| std::slice::from_raw_parts(start.cast(), length as usize));
            let text = bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            (api.Py_DecRef)(object);
            (api.PyErr_Clear)();
            text
        }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // SAFETY: `current` took both.
        unsafe {
            (self.api.Py_DecRef)(self.code);
            (self.api.PyGILState_Release)(self.lock);
        }
    }
}
