//! Routines with lists of strings, or with lengths that count the closing zero in C.

use crate::constants::mpich::MAX_LIBRARY_VERSION_STRING;
use crate::prelude::*;
use std::ptr::null_mut;

/// Calls `ask` with C's form of the room for a string, which is then the room that the whole string needs.
unsafe fn sized(room: *mut i32, place: *mut u8, length: Length, ask: impl FnOnce(*mut i32, *mut u8) -> i32) -> i32 {
    let mut answer = text::Answer::new(place, length);
    let given = if *room > 0 { (*room).min(MAX_LIBRARY_VERSION_STRING - 1) + 1 } else { *room };
    let mut needed = given;
    let code = ask(&mut needed, answer.as_ptr());
    if needed != given || answer.is_written() {
        *room = needed - 1;
    }
    code
}

pub unsafe extern "C-unwind" fn info_get_string(
    info: &i32,
    key: *mut u8,
    buflen: *mut i32,
    value: *mut u8,
    flag: *mut i32,
    ierror: *mut i32,
    key_length: Length,
    value_length: Length,
) {
    let mut key = text::word(key, key_length);
    let ask = |buflen, value| c::MPI_Info_get_string(*info, key.as_mut_ptr(), buflen, value, flag);
    finish(sized(buflen, value, value_length, ask), ierror);
}

pub unsafe extern "C-unwind" fn session_get_nth_pset(
    session: &i32,
    info: &i32,
    n: &i32,
    pset_len: *mut i32,
    name: *mut u8,
    ierror: *mut i32,
    length: Length,
) {
    let ask = |pset_len, name| c::MPI_Session_get_nth_pset(*session, *info, *n, pset_len, name);
    finish(sized(pset_len, name, length, ask), ierror);
}

/// C strings, and a list of them that ends with null.
struct Words {
    _text: Vec<Vec<u8>>,
    list: Vec<*mut u8>,
}

impl Words {
    fn new(words: impl Iterator<Item = Vec<u8>>) -> Self {
        let mut text: Vec<_> = words.collect();
        Self { list: text.iter_mut().map(|word| word.as_mut_ptr()).chain([null_mut()]).collect(), _text: text }
    }

    /// Every `step`th string from `first`, up to a blank one.
    unsafe fn arguments(start: *const u8, length: Length, first: usize, step: usize) -> Self {
        let indices = (first..).step_by(step).take_while(|_| !sentinel::is_no_arguments(start));
        let words = indices.map(|index| text::word(start.add(index * length as usize), length));
        Self::new(words.take_while(|word| word != &[0]))
    }

    fn as_ptr(&mut self) -> *mut u8 {
        self.list.as_mut_ptr().cast()
    }
}

/// Only the root's commands mean anything, and another rank's lists may have no end.
unsafe fn is_root(root: i32, comm: i32) -> bool {
    unsafe extern "C-unwind" {
        fn dunlin_fortran_has_rank(comm: i32, rank: i32) -> bool;
    }
    dunlin_fortran_has_rank(comm, root)
}

pub unsafe extern "C-unwind" fn comm_spawn(
    command: *mut u8,
    argv: *mut u8,
    maxprocs: &i32,
    info: &i32,
    root: &i32,
    comm: &i32,
    intercomm: *mut i32,
    codes: *mut i32,
    ierror: *mut i32,
    command_length: Length,
    argv_length: Length,
) {
    let (mut command, codes) = (text::word(command, command_length), sentinel::error_codes(codes));
    let mut words = is_root(*root, *comm).then(|| Words::arguments(argv, argv_length, 0, 1));
    let argv = words.as_mut().map_or(null_mut(), Words::as_ptr);
    finish(c::MPI_Comm_spawn(command.as_mut_ptr(), argv, *maxprocs, *info, *root, *comm, intercomm, codes), ierror);
}

pub unsafe extern "C-unwind" fn comm_spawn_multiple(
    count: &i32,
    commands: *mut u8,
    argvs: *mut u8,
    maxprocs: *mut i32,
    infos: *mut i32,
    root: &i32,
    comm: &i32,
    intercomm: *mut i32,
    codes: *mut i32,
    ierror: *mut i32,
    command_length: Length,
    argv_length: Length,
) {
    let given = if is_root(*root, *comm) { usize::try_from(*count).unwrap_or(0) } else { 0 };
    let command = |index| text::word(commands.add(index * command_length as usize), command_length);
    let mut commands = Words::new((0..given).map(command));
    // A command's arguments are a row, and Fortran stores columns.
    let mut rows: Vec<_> = (0..given).map(|row| Words::arguments(argvs, argv_length, row, given)).collect();
    let mut argvs: Vec<_> = rows.iter_mut().map(Words::as_ptr).collect();
    let (commands, argvs, codes) = (commands.as_ptr(), argvs.as_mut_ptr().cast(), sentinel::error_codes(codes));
    finish(
        c::MPI_Comm_spawn_multiple(*count, commands, argvs, maxprocs, infos, *root, *comm, intercomm, codes),
        ierror,
    );
}
