//! Attributes, which are integers in Fortran and addresses in C.

use crate::constants::mpich::{KEYVAL_FAMILY, KEYVAL_INVALID, SUCCESS, WIN_BASE, WIN_SIZE};
use crate::prelude::*;
use std::ptr::with_exposed_provenance_mut;

unsafe extern "C-unwind" {
    fn dunlin_fortran_adopt_key(keyval: i32, narrow: bool);
    fn dunlin_fortran_integer_key(keyval: i32) -> i32;
}

/// C's key for a predefined attribute. Fortran's is the next number, but a program may have got C's from C.
fn predefined(keyval: i32) -> Option<i32> {
    let mut keys = KEYVAL_FAMILY.iter().map(|pair| pair.0);
    keys.find(|&key| key != KEYVAL_INVALID && (keyval == key || keyval == key + 1))
}

fn as_pointer(value: impl Into<i64>) -> *mut u8 {
    with_exposed_provenance_mut(value.into() as usize)
}

type Getter = unsafe extern "C-unwind" fn(i32, i32, *mut u8, *mut i32) -> i32;

unsafe fn get(getter: Getter, owner: i32, keyval: i32, flag: *mut i32, ierror: *mut i32) -> Option<i64> {
    let (predefined, mut value) = (predefined(keyval), 0i64);
    let key = predefined.unwrap_or_else(|| dunlin_fortran_integer_key(keyval));
    let code = getter(owner, key, (&raw mut value).cast(), flag);
    finish(code, ierror);
    (code == SUCCESS && *flag != 0).then(|| match predefined {
        None | Some(WIN_BASE) => value,
        Some(WIN_SIZE) => *as_pointer(value).cast(),
        Some(_) => (*as_pointer(value).cast::<i32>()).into(),
    })
}

macro_rules! attributes {
    ($($value:ty: $create:ident = $c_create:ident, $set:ident = $c_set:ident, $get:ident = $c_get:ident;)*) => {$(
        pub unsafe extern "C-unwind" fn $create(
            copy: *mut u8, delete: *mut u8, keyval: *mut i32, extra_state: &$value, ierror: *mut i32,
        ) {
            let code = c::$c_create(copy, delete, keyval, as_pointer(*extra_state));
            if code == SUCCESS {
                dunlin_fortran_adopt_key(*keyval, size_of::<$value>() == size_of::<i32>());
            }
            finish(code, ierror);
        }

        pub unsafe extern "C-unwind" fn $set(owner: &i32, keyval: &i32, value: &$value, ierror: *mut i32) {
            let key = predefined(*keyval).unwrap_or_else(|| dunlin_fortran_integer_key(*keyval));
            finish(c::$c_set(*owner, key, as_pointer(*value)), ierror);
        }

        pub unsafe extern "C-unwind" fn $get(
            owner: &i32, keyval: &i32, place: *mut $value, flag: *mut i32, ierror: *mut i32,
        ) {
            if let Some(value) = get(c::$c_get, *owner, *keyval, flag, ierror) {
                *place = value as $value;
            }
        }
    )*};
}

attributes! {
    i64: comm_create_keyval = MPI_Comm_create_keyval, comm_set_attr = MPI_Comm_set_attr, comm_get_attr = MPI_Comm_get_attr;
    i64: type_create_keyval = MPI_Type_create_keyval, type_set_attr = MPI_Type_set_attr, type_get_attr = MPI_Type_get_attr;
    i64: win_create_keyval = MPI_Win_create_keyval, win_set_attr = MPI_Win_set_attr, win_get_attr = MPI_Win_get_attr;
    i32: keyval_create = MPI_Keyval_create, attr_put = MPI_Attr_put, attr_get = MPI_Attr_get;
}
