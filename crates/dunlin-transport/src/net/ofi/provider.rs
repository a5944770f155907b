//! Loading libfabric, and choosing among what it offers.

use super::abi::*;
use crate::Peer;
use crate::net::{Network, interfaces};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io;
use std::net::IpAddr;
use std::ptr::{null, null_mut};

const LIBRARY: &str = "libfabric.so.1";
/// Providers that work only with a fabric's own adapters, and whether all of a host's adapters reach all others.
const HARDWARE: [(&str, bool); 5] = [("cxi", true), ("efa", true), ("opx", false), ("psm2", false), ("verbs", false)];

/// The functions that libfabric exports. It stays loaded, since providers may have threads of their own.
#[derive(Clone, Copy)]
pub struct Library {
    getinfo: unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int,
    dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut Object, *mut c_void) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: these are the functions' types in libfabric's interface.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(LIBRARY)?));
            Ok(Self {
                getinfo: *library.get(b"fi_getinfo")?,
                dupinfo: *library.get(b"fi_dupinfo")?,
                freeinfo: *library.get(b"fi_freeinfo")?,
                fabric: *library.get(b"fi_fabric")?,
                strerror: *library.get(b"fi_strerror")?,
            })
        }
    }

    pub fn error(&self, call: &str, code: isize) -> io::Error {
        // SAFETY: any number has a text, which is static.
        let text = unsafe { CStr::from_ptr((self.strerror)(code.abs() as c_int)) };
        io::Error::other(format!("libfabric's {call} failed: {}", text.to_string_lossy()))
    }

    pub fn check(&self, call: &str, code: c_int) -> io::Result<()> {
        if code < 0 { Err(self.error(call, code as isize)) } else { Ok(()) }
    }
}

/// A list of descriptions that libfabric has allocated, each with all its attributes.
pub struct Info {
    pub library: Library,
    pub first: *mut fi_info,
}

impl Info {
    /// A copy of one description, or a blank one.
    fn copy(library: Library, of: *const fi_info) -> io::Result<Self> {
        // SAFETY: it takes a description or null.
        let first = unsafe { (library.dupinfo)(of) };
        if first.is_null() { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(Self { library, first }) }
    }

    fn iter(&self) -> impl Iterator<Item = &fi_info> {
        // SAFETY: the list lasts as long as `self`.
        unsafe { std::iter::successors(self.first.as_ref(), |info| info.next.as_ref()) }
    }

    pub fn provider(&self) -> &str {
        self.iter().next().map_or("", provider)
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: libfabric allocated the list.
        unsafe { (self.library.freeinfo)(self.first) };
    }
}

fn provider(info: &fi_info) -> &str {
    // SAFETY: a provider's description has both names.
    unsafe { CStr::from_ptr((*info.fabric_attr).prov_name) }.to_str().unwrap_or_default()
}

fn domain(info: &fi_info) -> &str {
    // SAFETY: as in `provider`.
    unsafe { CStr::from_ptr((*info.domain_attr).name) }.to_str().unwrap_or_default()
}

fn hardware(info: &fi_info) -> Option<(&str, bool)> {
    HARDWARE.into_iter().find(|(name, _)| provider(info).split(';').next() == Some(name))
}

fn ip(info: &fi_info) -> Option<IpAddr> {
    // SAFETY: an address that is there has this length.
    let bytes =
        (!info.src_addr.is_null()).then(|| unsafe { std::slice::from_raw_parts(info.src_addr, info.src_addrlen) })?;
    match info.addr_format {
        FI_SOCKADDR_IN => Some(IpAddr::from(*bytes.get(4..)?.first_chunk::<4>()?)),
        FI_SOCKADDR_IN6 => Some(IpAddr::from(*bytes.get(8..)?.first_chunk::<16>()?)),
        _ => None,
    }
}

/// Asks for reliable, ordered messages, and lists every demand of a provider's that the endpoint meets.
fn offers(library: Library, one_host: bool) -> io::Result<Info> {
    let (hints, mut first) = (Info::copy(library, null())?, null_mut());
    // SAFETY: a blank description has all its attributes.
    let code = unsafe {
        let hints = &mut *hints.first;
        (hints.caps, hints.mode) = (FI_MSG | if one_host { 0 } else { FI_REMOTE_COMM }, FI_CONTEXT | FI_CONTEXT2);
        ((*hints.tx_attr).msg_order, (*hints.rx_attr).msg_order) = (FI_ORDER_SAS, FI_ORDER_SAS);
        (*hints.ep_attr).r#type = FI_EP_RDM;
        let domain = &mut *hints.domain_attr;
        (domain.threading, domain.resource_mgmt) = (FI_THREAD_DOMAIN, FI_RM_ENABLED);
        domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
        (library.getinfo)(VERSION, null(), null(), 0, hints, &mut first)
    };
    let advice = |cause| io::Error::other(format!("{cause}; no provider has reliable messages, so check FI_PROVIDER"));
    library.check("fi_getinfo", code).map(|()| Info { library, first }).map_err(advice)
}

/// The best provider and adapter that the user allows. `None` if that is not hardware, and `any` will not do.
pub fn choose(network: &Network<'_>, me: Peer, any: bool) -> io::Result<Option<Info>> {
    let library = Library::load().map_err(|cause| io::Error::other(format!("cannot load libfabric: {cause}")))?;
    // DUNLIN_INTERFACE may name only adapters, and then allows no IP interface.
    let (offers, interfaces) = (offers(library, network.one_host)?, interfaces::usable(network).unwrap_or_default());
    let place = |info| interfaces.iter().position(|interface| Some(interface.net.addr()) == ip(info));
    let is_named = |info| network.interfaces.is_empty() || network.interfaces.iter().any(|name| name == domain(info));
    let mut allowed: Vec<_> = (offers.iter())
        .filter(|&info| {
            if hardware(info).is_some() {
                is_named(info) || place(info).is_some()
            } else {
                any && place(info).is_some()
            }
        })
        .collect();
    let Some(&best) = allowed.iter().min_by_key(|info| hardware(info).is_none()) else {
        let offered: std::collections::BTreeSet<_> = offers.iter().map(domain).collect();
        let refusal = format!("libfabric offers only {offered:?}, which this job cannot use; check DUNLIN_INTERFACE");
        return if any { Err(io::Error::other(refusal)) } else { Ok(None) };
    };
    allowed.retain(|info| provider(info) == provider(best));
    allowed.sort_by_key(|info| place(info).unwrap_or(usize::MAX));
    allowed.dedup_by_key(|info| domain(info));
    let spread = hardware(best).is_some_and(|(_, spread)| spread);
    Info::copy(library, allowed[if spread { me.index() % allowed.len() } else { 0 }]).map(Some)
}
