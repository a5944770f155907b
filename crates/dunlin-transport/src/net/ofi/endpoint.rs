//! One reliable endpoint, and the registered memory that it sends from and receives into.
//!
//! Only memory that is registered here is ever passed to the provider, with a context for each operation, and no more
//! operations are posted than its queues hold. That meets every mode that `provider` admits.

use super::abi::*;
use super::provider::{Info, Library};
use crate::os::Mapping;
use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::ptr::null_mut;

/// A slot is a context, the slot's number, and from `DATA_AT` a message.
const SLOT: usize = 32 << 10;
const DATA_AT: usize = 2 * size_of::<fi_context2>();
/// Slots are registered so many at a time.
const BLOCK: usize = 32;
const RECEIVE_SLOTS: usize = 2 * BLOCK;
const MAX_SEND_SLOTS: usize = 32 * BLOCK;

/// Memory for one message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot(pub usize);

pub struct Completion {
    /// `None` for an error that belongs to no operation.
    pub slot: Option<Slot>,
    /// The length of a message that has been received.
    pub outcome: io::Result<usize>,
}

/// One of libfabric's objects, whose structure is `T`.
struct Handle<T>(*mut T);

impl<T> Handle<T> {
    fn open(library: &Library, call: &str, open: impl FnOnce(*mut Object) -> i32) -> io::Result<Self> {
        let mut object = null_mut();
        library.check(call, open(&mut object)).map(|()| Self(object.cast()))
    }

    fn object(&self) -> Object {
        self.0.cast()
    }

    fn bind(&self, to: Object, flags: u64) -> i32 {
        // SAFETY: both objects are open.
        unsafe { ((*(*self.object()).ops).bind)(self.object(), to, flags) }
    }

    /// # Safety
    /// `argument` is what the command takes.
    unsafe fn control(&self, command: i32, argument: *mut c_void) -> i32 {
        // SAFETY: the object is open, and the caller vouches for the rest.
        unsafe { ((*(*self.object()).ops).control)(self.object(), command, argument) }
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: the object is open, and is not used again.
        unsafe { ((*(*self.object()).ops).close)(self.object()) };
    }
}

/// The fields are closed in this order, each before what it is bound to.
pub struct Endpoint {
    bound_regions: Vec<Handle<fid_mr>>,
    endpoint: Handle<fid_ep>,
    regions: Vec<Handle<fid_mr>>,
    /// Each with its region's descriptor.
    blocks: Vec<(Mapping, *mut c_void)>,
    queue: Handle<fid_cq>,
    addresses: Handle<fid_av>,
    domain: Handle<fid_domain>,
    fabric: Handle<fid_fabric>,
    pub info: Info,
    /// It becomes readable when the queue needs attention. Not every provider has one.
    pub descriptor: Option<RawFd>,
    /// The longest message.
    pub capacity: usize,
    receive_slots: usize,
    max_sends: usize,
    sends: usize,
    free: Vec<Slot>,
}

// SAFETY: under `FI_THREAD_DOMAIN` any thread may use the objects, one at a time, which `&mut` ensures.
unsafe impl Send for Endpoint {}

impl Endpoint {
    pub fn open(info: Info, ranks: usize) -> io::Result<Self> {
        let (library, described) = (info.library, info.first);
        // SAFETY: each call gets open objects, and attributes in which zero asks for the default.
        unsafe {
            let fabric = |out| (library.fabric)((*described).fabric_attr, out, null_mut());
            let fabric = Handle::<fid_fabric>::open(&library, "fi_fabric", fabric)?;
            let domain = |out| ((*(*fabric.0).ops).domain)(fabric.object(), described, out, null_mut());
            let domain = Handle::<fid_domain>::open(&library, "fi_domain", domain)?;
            let (opens, parent) = (&*(*domain.0).ops, domain.object());

            let mut table =
                fi_av_attr { r#type: (*(*described).domain_attr).av_type, count: ranks, ..std::mem::zeroed() };
            let addresses =
                Handle::open(&library, "fi_av_open", |out| (opens.av_open)(parent, &mut table, out, null_mut()))?;
            let open_queue = |wait_obj| {
                let size = RECEIVE_SLOTS + MAX_SEND_SLOTS;
                let mut shape = fi_cq_attr { size, format: FI_CQ_FORMAT_MSG, wait_obj, ..std::mem::zeroed() };
                Handle::<fid_cq>::open(&library, "fi_cq_open", |out| {
                    (opens.cq_open)(parent, &mut shape, out, null_mut())
                })
            };
            let mut descriptor: RawFd = -1;
            let waitable = open_queue(FI_WAIT_FD)
                .ok()
                .filter(|queue| queue.control(FI_GETWAIT, (&raw mut descriptor).cast()) == 0);
            let descriptor = waitable.is_some().then_some(descriptor);
            let queue = waitable.map_or_else(|| open_queue(FI_WAIT_NONE), Ok)?;

            let endpoint =
                Handle::open(&library, "fi_endpoint", |out| (opens.endpoint)(parent, described, out, null_mut()))?;
            library.check("fi_ep_bind", endpoint.bind(addresses.object(), 0))?;
            library.check("fi_ep_bind", endpoint.bind(queue.object(), FI_SEND | FI_RECV))?;
            library.check("fi_enable", endpoint.control(FI_ENABLE, null_mut()))?;
            let mut opened = Self {
                bound_regions: Vec::new(),
                endpoint,
                regions: Vec::new(),
                blocks: Vec::new(),
                queue,
                addresses,
                domain,
                fabric,
                descriptor,
                capacity: (SLOT - DATA_AT).min((*(*described).ep_attr).max_msg_size),
                receive_slots: RECEIVE_SLOTS.min((*(*described).rx_attr).size),
                max_sends: MAX_SEND_SLOTS.min((*(*described).tx_attr).size),
                sends: 0,
                free: Vec::new(),
                info,
            };
            (0..=RECEIVE_SLOTS / BLOCK).try_for_each(|_| opened.register_block())?;
            Ok(opened)
        }
    }

    /// A block is whole pages, since some providers keep a region's pages from a forked child.
    fn register_block(&mut self) -> io::Result<()> {
        let (library, memory, number) = (self.info.library, Mapping::private(BLOCK * SLOT)?, self.blocks.len());
        // SAFETY: the objects are open, and the memory is kept as long as the region.
        unsafe {
            let (register, domain) = ((*(*self.domain.0).mr).reg, self.domain.object());
            let region = |out| {
                register(domain, memory.at(0), BLOCK * SLOT, FI_SEND | FI_RECV, 0, number as u64, 0, out, null_mut())
            };
            let advice = |cause| io::Error::other(format!("{cause}; check `ulimit -l`"));
            let region = Handle::<fid_mr>::open(&library, "fi_mr_reg", region).map_err(advice)?;
            let is_bound = (*(*self.info.first).domain_attr).mr_mode & FI_MR_ENDPOINT != 0;
            if is_bound {
                library.check("fi_mr_bind", region.bind(self.endpoint.object(), 0))?;
                library.check("fi_mr_enable", region.control(FI_ENABLE, null_mut()))?;
            }
            self.blocks.push((memory, (*region.0).mem_desc));
            if is_bound { &mut self.bound_regions } else { &mut self.regions }.push(region);
        }
        self.free.extend((number * BLOCK..(number + 1) * BLOCK).rev().filter(|&slot| slot >= RECEIVE_SLOTS).map(Slot));
        Ok(())
    }

    pub fn name(&mut self) -> io::Result<Vec<u8>> {
        let mut name = [0; 256];
        let mut len = name.len();
        // SAFETY: the endpoint is enabled, and writes at most `len` bytes.
        let code = unsafe { ((*(*self.endpoint.0).cm).getname)(self.endpoint.object(), name.as_mut_ptr(), &mut len) };
        self.info.library.check("fi_getname", code).map(|()| name[..len].into())
    }

    /// # Safety
    /// `name` is that of an endpoint of the same provider.
    pub unsafe fn insert(&mut self, name: &[u8]) -> io::Result<u64> {
        let (table, mut address) = (&self.addresses, FI_ADDR_UNSPEC);
        // SAFETY: the table is open, and the caller vouches for the name.
        match unsafe { ((*(*table.0).ops).insert)(table.object(), name.as_ptr(), 1, &mut address, 0, null_mut()) } {
            1 => Ok(address),
            code => Err(self.info.library.error("fi_av_insert", code.min(-libc::EINVAL) as isize)),
        }
    }

    pub fn receive_slots(&self) -> impl Iterator<Item = Slot> + use<> {
        (0..self.receive_slots).map(Slot)
    }

    fn context(&self, slot: Slot) -> *mut u8 {
        self.blocks[slot.0 / BLOCK].0.at(slot.0 % BLOCK * SLOT)
    }

    /// The message of a slot that is not posted.
    pub fn bytes(&mut self, slot: Slot) -> &mut [u8] {
        // SAFETY: the range is the slot's own, and the provider uses it only while it is posted.
        unsafe { std::slice::from_raw_parts_mut(self.context(slot).add(DATA_AT), self.capacity) }
    }

    pub fn is_sending(&self) -> bool {
        self.sends > 0
    }

    /// The slot that `send` will use, if there is room for another.
    pub fn next_slot(&mut self) -> io::Result<Option<Slot>> {
        if self.free.is_empty() && self.sends < self.max_sends {
            self.register_block()?;
        }
        Ok(self.free.last().copied().filter(|_| self.sends < self.max_sends))
    }

    /// False if the provider has no room for it now.
    pub fn send(&mut self, len: usize, to: u64) -> io::Result<bool> {
        let slot = *self.free.last().expect("a slot has been filled");
        let sent = self.post("fi_send", |table| table.send, slot, len, to)?;
        self.sends += self.free.pop_if(|_| sent).iter().count();
        Ok(sent)
    }

    pub fn receive(&mut self, slot: Slot) -> io::Result<bool> {
        self.post("fi_recv", |table| table.recv, slot, self.capacity, FI_ADDR_UNSPEC)
    }

    fn post(
        &mut self,
        call: &str,
        pick: fn(&fi_ops_msg) -> Moves,
        slot: Slot,
        len: usize,
        peer: u64,
    ) -> io::Result<bool> {
        let (context, region) = (self.context(slot), self.blocks[slot.0 / BLOCK].1);
        // SAFETY: the slot is registered, and is left alone until its operation completes.
        let code = unsafe {
            context.cast::<fi_context2>().add(1).cast::<Slot>().write(slot);
            pick(&*(*self.endpoint.0).msg)(
                self.endpoint.object(),
                context.add(DATA_AT),
                len,
                region,
                peer,
                context.cast(),
            )
        };
        match -code {
            0 => Ok(true),
            FI_EAGAIN => Ok(false),
            code => Err(self.info.library.error(call, code)),
        }
    }

    /// Makes progress, and adds the operations that have ended.
    pub fn complete(&mut self, ended: &mut Vec<Completion>) {
        let (mut entries, before) = ([const { MaybeUninit::<fi_cq_msg_entry>::uninit() }; 16], ended.len());
        // SAFETY: the queue is open and fills the entries that it counts, whose contexts `post` has numbered.
        unsafe {
            let (table, queue) = (&*(*self.queue.0).ops, self.queue.object());
            let slot = |context: *mut c_void| {
                (!context.is_null()).then(|| context.cast::<fi_context2>().add(1).cast::<Slot>().read())
            };
            match (table.read)(queue, entries.as_mut_ptr().cast(), entries.len()) {
                count @ 0.. => ended.extend(
                    (entries[..count as usize].assume_init_ref().iter())
                        .map(|entry| Completion { slot: slot(entry.op_context), outcome: Ok(entry.len) }),
                ),
                code if code == -FI_EAGAIN => {}
                code => {
                    let mut entry: fi_cq_err_entry = std::mem::zeroed();
                    let known = code == -FI_EAVAIL && (table.readerr)(queue, &mut entry, 0) > 0;
                    let cause = self.info.library.error("transfer", if known { entry.err as isize } else { code });
                    ended.push(Completion { slot: slot(entry.op_context), outcome: Err(cause) });
                }
            }
        }
        for slot in ended[before..].iter().filter_map(|completion| completion.slot).filter(|slot| slot.is_for_sending())
        {
            self.sends -= 1;
            self.free.push(slot);
        }
    }

    /// Whether the descriptor will tell of the next completion.
    pub fn may_wait(&mut self) -> bool {
        // SAFETY: both objects are open.
        unsafe { ((*(*self.fabric.0).ops).trywait)(self.fabric.object(), &mut self.queue.object(), 1) == 0 }
    }
}

impl Slot {
    pub fn is_for_sending(self) -> bool {
        self.0 >= RECEIVE_SLOTS
    }
}
