//! Info objects. They work before `MPI_Init` and after `MPI_Finalize`.

use super::environment::description;
use crate::args::{Address, Handle, Info, Text, length};
use crate::constants::{mpich, standard};
use crate::fault::{Result, fault};
use crate::objects::table::{Table, lock};
use std::sync::Mutex;

/// Keys and values, in the order that the keys were first set.
pub(super) type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

static INFOS: Table<Info, Mutex<Pairs>> = Table::new();

pub(super) fn new_info<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> Result<Info> {
    INFOS.insert(Mutex::new(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
}

fn with_pairs<T>(info: Info, read: impl FnOnce(&Pairs) -> T) -> Result<T> {
    Ok(if info == Info::ENV { read(&description(true)) } else { read(&lock(&*INFOS.get(info)?)) })
}

fn value_of(info: Info, key: &[u8]) -> Result<Option<Vec<u8>>> {
    with_pairs(info, |pairs| pairs.iter().find(|pair| pair.0 == key).map(|pair| pair.1.clone()))
}

/// Checks an argument that gives hints, and so may be `MPI_INFO_NULL`.
pub(super) fn check_hints(info: Info) -> Result<()> {
    if info == Info::NULL { Ok(()) } else { with_pairs(info, |_| ()) }
}

/// A hint's value, without the spaces around it.
pub(super) fn hint(info: Info, key: &str) -> Result<Option<String>> {
    let value = if info == Info::NULL { None } else { value_of(info, key.as_bytes())? };
    Ok(value.map(|value| String::from_utf8_lossy(value.trim_ascii()).into_owned()))
}

/// Gives the program an answer in an object that it passed, unless that is predefined.
pub(super) fn set_hint(info: Info, key: &str, value: &str) {
    if let Ok(object) = INFOS.get(info) {
        put(&mut lock(&object), key.as_bytes(), value.as_bytes());
    }
}

fn put(pairs: &mut Pairs, key: &[u8], value: &[u8]) {
    match pairs.iter_mut().find(|pair| pair.0 == key) {
        Some(pair) => pair.1 = value.into(),
        None => pairs.push((key.into(), value.into())),
    }
}

fn checked_key(key: &Text) -> Result<&[u8]> {
    let (key, limit) = (key.read()?, mpich::MAX_INFO_KEY as usize);
    match key.len() {
        bytes if bytes == 0 || bytes > limit => Err(fault!(InfoKey, "the key has {bytes} bytes, not 1 to {limit}")),
        _ => Ok(key),
    }
}

pub fn info_create() -> Result<Info> {
    new_info([])
}

/// Gives the same answer before and after `MPI_Init`, so it lacks what only the job knows.
pub fn info_create_env(_argc: i32, _argv: Address) -> Result<Info> {
    INFOS.insert(Mutex::new(description(false)))
}

pub fn info_dup(info: Info) -> Result<Info> {
    INFOS.insert(Mutex::new(with_pairs(info, Pairs::clone)?))
}

pub fn info_free(info: &mut Info) -> Result<()> {
    INFOS.release(*info)?;
    *info = Info::NULL;
    Ok(())
}

pub fn info_set(info: Info, key: Text, value: Text) -> Result<()> {
    let (object, key, value) = (INFOS.get(info)?, checked_key(&key)?, value.read()?);
    let (bytes, limit) = (value.len(), standard::MAX_INFO_VAL as usize);
    if bytes > limit {
        return Err(fault!(InfoValue, "the value has {bytes} bytes, and the limit is {limit}"));
    }
    put(&mut lock(&object), key, value);
    Ok(())
}

pub fn info_delete(info: Info, key: Text) -> Result<()> {
    let (object, key) = (INFOS.get(info)?, checked_key(&key)?);
    let mut pairs = lock(&object);
    let place = pairs.iter().position(|pair| pair.0 == key);
    pairs.remove(place.ok_or_else(|| fault!(InfoNokey, "the key \"{}\" is not set", String::from_utf8_lossy(key)))?);
    Ok(())
}

pub fn info_get_string(info: Info, key: Text, buflen: &mut i32, value: Text) -> Result<bool> {
    length("buflen", *buflen)?;
    let Some(found) = value_of(info, checked_key(&key)?)? else { return Ok(false) };
    value.write(&found, *buflen)?;
    *buflen = found.len() as i32 + 1;
    Ok(true)
}

pub fn info_get(info: Info, key: Text, valuelen: i32, value: Text) -> Result<bool> {
    length("valuelen", valuelen)?;
    info_get_string(info, key, &mut valuelen.saturating_add(1), value)
}

pub fn info_get_valuelen(info: Info, key: Text, valuelen: &mut i32) -> Result<bool> {
    Ok(value_of(info, checked_key(&key)?)?.map(|value| *valuelen = value.len() as i32).is_some())
}

pub fn info_get_nkeys(info: Info) -> Result<i32> {
    with_pairs(info, |pairs| pairs.len() as i32)
}

pub fn info_get_nthkey(info: Info, n: i32, key: Text) -> Result<()> {
    let (found, keys) = with_pairs(info, |pairs| (pairs.get(n as usize).map(|pair| pair.0.clone()), pairs.len()))?;
    let found = found.ok_or_else(|| fault!(Arg, "there is no key {n}, as the info object has {keys} keys"))?;
    key.write(found, standard::MAX_INFO_KEY).map(drop)
}
