//! What gfortran would have compiled from the modules, by the names that MPICH's modules give it.
//!
//! Dunlin's `mpi_f08_types` needs a part of this, and programs that were built against MPICH need the rest. The
//! names with `_mp_` are those of Intel's compilers, for the `mpi` module.

use crate::constants::mpich::{F_STATUS_SIZE, SUCCESS};
use crate::numbers::finish;

/// gfortran's record of a type, which a polymorphic variable points to.
#[repr(C)]
struct TypeRecord {
    hash: u32,
    size: usize,
    parent: usize,
    default_value: &'static [i32; F_STATUS_SIZE as usize],
    copy: unsafe extern "C" fn(*const u8, *mut u8),
    finalizers: [usize; 2],
}

unsafe extern "C" fn copy<const SIZE: usize>(from: *const u8, to: *mut u8) {
    from.copy_to(to, SIZE);
}

impl TypeRecord {
    /// `name` is the module's and the type's, as gfortran joins them.
    const fn new<const SIZE: usize>(name: &str) -> Self {
        // `SAME_TYPE_AS` may compare this number, which is the sdbm hash in eight digits.
        let (mut hash, mut index) = (0u32, 0);
        while index < name.len() {
            hash = hash.wrapping_mul(65_599).wrapping_add(name.as_bytes()[index] as u32);
            index += 1;
        }
        let default_value = &[0; F_STATUS_SIZE as usize];
        Self { hash: hash % 100_000_000, size: SIZE, parent: 0, default_value, copy: copy::<SIZE>, finalizers: [0; 2] }
    }
}

macro_rules! type_records {
    ($name:expr, $size:literal) => {
        type_records!("mpi_f08_types", $name, $size);
        type_records!("mpi_constants", $name, $size);
    };
    ($module:literal, $name:expr, $size:literal) => {
        const _: () = {
            #[unsafe(export_name = concat!("__", $module, "_MOD___vtab_", $module, "_", $name))]
            static RECORD: TypeRecord = TypeRecord::new::<$size>(concat!($module, "_", $name));
            #[unsafe(export_name = concat!("__", $module, "_MOD___def_init_", $module, "_", $name))]
            static DEFAULT: [u8; $size] = [0; $size];
        };
        exports!(concat!("__", $module, "_MOD___copy_", $module, "_", $name) => (from: *const u8, to: *mut u8) -> () {
            copy::<$size>(from, to);
        });
    };
}

/// `$family` is what follows "mpi" in the types' names.
macro_rules! handle_types {
    ($family:literal: $($name:literal)+) => {$(
        type_records!(concat!("Mpi", $family, $name), 4);
        handle_types!($family, $name, "eq", ==);
        handle_types!($family, $name, "neq", !=);
        exports!(
            concat!("__mpi_f08_types_MOD_mpi", $family, $name, "_c2f"),
            concat!("__mpi_f08_types_MOD_mpi", $family, $name, "_f2c")
            => (handle: i32) -> i32 { handle }
        );
    )+};
    ($family:literal, $name:literal, $word:literal, $operator:tt) => {
        exports!(
            concat!("__mpi_constants_MOD_", $name, $word),
            concat!("mpi_constants_mp_", $name, $word, "_"),
            concat!("__mpi_f08_types_MOD_mpi", $family, $name, "_", $word),
            concat!("__mpi_f08_types_MOD_mpi", $family, $name, "_f08_", $word, "_f"),
            concat!("__mpi_f08_types_MOD_mpi", $family, $name, "_f_", $word, "_f08")
            => (a: &i32, b: &i32) -> i32 { (a $operator b).into() }
        );
    };
}

handle_types!("_": "comm" "datatype" "errhandler" "file" "group" "info" "message" "op" "request" "session" "win");
handle_types!("x_": "stream");
type_records!("Mpi_status", 20);

/// MPICH has an `MPI_Sizeof` for each type, and in its `mpi` module for scalars and for vectors.
macro_rules! sizes {
    ($($size:literal: $($classic:literal)*; $($f08:literal)*,)+) => {$(
        exports!(
            $(concat!("__mpi_sizeofs_MOD_mpi_sizeof_", $classic), concat!("__mpi_sizeofs_MOD_mpi_sizeof_", $classic, "v"),)*
            $(concat!("mpi_sizeofs_mp_mpi_sizeof_", $classic, "_"), concat!("mpi_sizeofs_mp_mpi_sizeof_", $classic, "v_"),)*
            $(concat!("__mpi_f08_types_MOD_mpi_sizeof_", $f08)),*
            => (_: *const (), size: *mut i32, ierror: *mut i32) -> () {
                *size = $size;
                finish(SUCCESS, ierror);
            }
        );
    )+};
}

sizes! {
    1: "ch" "ch1" "i1"; "character" "xint8",
    2: "i2"; "xint16",
    4: "i" "i4" "l" "l4" "r" "r4"; "logical" "xint32" "xreal32",
    8: "i8" "d" "r8" "cx" "cx8"; "xint64" "xreal64" "xcomplex32",
    16: "i16" "r16" "cx16"; "xreal128" "xcomplex64",
    32: "cx32"; "xcomplex128",
}
