//! The part of libfabric's binary interface that is used, with its own names. A test checks it against the headers.
//!
//! Most of its functions are inline in the headers, and call through tables. A structure that libfabric allocates is
//! declared only as far as its last used field.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

/// Declares the items, and for the test a C assertion about each.
macro_rules! interface {
    (
        $(const $constant:ident: $kind:ty = $value:expr;)*
        $(struct $name:ident { $($field:ident: $type:ty),* $(,)? })*
    ) => {
        $(pub const $constant: $kind = $value;)*
        $(#[repr(C)] pub struct $name { $(pub $field: $type),* })*

        #[cfg(all(test, not(loom)))]
        fn assertions() -> Vec<String> {
            let mut all = vec![$(format!("{} == {}", stringify!($constant), $constant)),*];
            $($(
                let (name, field) = (stringify!($name), stringify!($field).trim_start_matches("r#"));
                if !field.starts_with('_') {
                    all.push(format!("offsetof(struct {name}, {field}) == {}", std::mem::offset_of!($name, $field)));
                    all.push(format!("sizeof ((struct {name} *)0)->{field} == {}", size_of::<$type>()));
                }
            )*)*
            all
        }
    };
}

/// Any of libfabric's objects; each begins with a [`fid`].
pub type Object = *mut fid;
/// Fields that are not used, in words.
type Skip<const WORDS: usize> = [usize; WORDS];
type Opens<A> = unsafe extern "C" fn(Object, *mut A, *mut Object, *mut c_void) -> c_int;
pub type Moves = unsafe extern "C" fn(Object, *mut u8, usize, *mut c_void, u64, *mut c_void) -> isize;
type Registers = unsafe extern "C" fn(Object, *const u8, usize, u64, u64, u64, u64, *mut Object, *mut c_void) -> c_int;

/// The oldest version whose behaviour is counted on: 1.9.
pub const VERSION: u32 = 1 << 16 | 9;

interface! {
    const FI_MSG: u64 = 1 << 1;
    const FI_RECV: u64 = 1 << 10;
    const FI_SEND: u64 = 1 << 11;
    const FI_REMOTE_COMM: u64 = 1 << 52;
    const FI_CONTEXT: u64 = 1 << 59;
    const FI_CONTEXT2: u64 = 1 << 52;
    const FI_ORDER_SAS: u64 = 1 << 8;
    const FI_ADDR_UNSPEC: u64 = u64::MAX;
    const FI_MR_LOCAL: c_int = 1 << 2;
    const FI_MR_VIRT_ADDR: c_int = 1 << 4;
    const FI_MR_ALLOCATED: c_int = 1 << 5;
    const FI_MR_PROV_KEY: c_int = 1 << 6;
    const FI_MR_ENDPOINT: c_int = 1 << 9;
    const FI_SOCKADDR_IN: u32 = 2;
    const FI_SOCKADDR_IN6: u32 = 3;
    const FI_EP_RDM: c_int = 3;
    const FI_THREAD_DOMAIN: c_int = 3;
    const FI_RM_ENABLED: c_int = 2;
    const FI_CQ_FORMAT_MSG: c_int = 2;
    const FI_WAIT_NONE: c_int = 0;
    const FI_WAIT_FD: c_int = 3;
    const FI_GETWAIT: c_int = 5;
    const FI_ENABLE: c_int = 6;
    const FI_EAGAIN: isize = libc::EAGAIN as isize;
    const FI_EAVAIL: isize = 259;

    struct fi_info {
        next: *mut fi_info,
        caps: u64,
        mode: u64,
        addr_format: u32,
        src_addrlen: usize,
        _dest_addrlen: usize,
        src_addr: *const u8,
        _dest_addr_and_handle: Skip<2>,
        tx_attr: *mut fi_tx_attr,
        rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr,
        domain_attr: *mut fi_domain_attr,
        fabric_attr: *mut fi_fabric_attr,
    }
    struct fi_tx_attr { _flags: [u64; 3], msg_order: u64, _comp_order: u64, _inject_size: usize, size: usize }
    struct fi_rx_attr { _flags: [u64; 3], msg_order: u64, _comp_order: u64, _buffered: usize, size: usize }
    struct fi_ep_attr { r#type: c_int, _protocol: [u32; 2], max_msg_size: usize }
    struct fi_domain_attr {
        _domain: Object,
        name: *const c_char,
        threading: c_int,
        _progress: [c_int; 2],
        resource_mgmt: c_int,
        av_type: c_int,
        mr_mode: c_int,
    }
    struct fi_fabric_attr { _fabric: Object, _name: *const c_char, prov_name: *const c_char }
    struct fi_av_attr {
        r#type: c_int,
        rx_ctx_bits: c_int,
        count: usize,
        ep_per_node: usize,
        name: *const c_char,
        map_addr: *mut c_void,
        flags: u64,
    }
    struct fi_cq_attr {
        size: usize,
        flags: u64,
        format: c_int,
        wait_obj: c_int,
        signaling_vector: c_int,
        wait_cond: c_int,
        wait_set: Object,
    }
    struct fi_cq_msg_entry { op_context: *mut c_void, flags: u64, len: usize }
    struct fi_cq_err_entry { op_context: *mut c_void, _about: [u64; 6], err: c_int, _later_versions: [u64; 16] }
    struct fi_context2 { internal: [usize; 8] }

    struct fid { _class_and_context: Skip<2>, ops: *const fi_ops }
    struct fid_fabric { fid: fid, ops: *const fi_ops_fabric }
    struct fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    struct fid_av { fid: fid, ops: *const fi_ops_av }
    struct fid_cq { fid: fid, ops: *const fi_ops_cq }
    struct fid_mr { fid: fid, mem_desc: *mut c_void }
    struct fid_ep { fid: fid, _ops: Skip<1>, cm: *const fi_ops_cm, msg: *const fi_ops_msg }

    struct fi_ops {
        _size: usize,
        close: unsafe extern "C" fn(Object) -> c_int,
        bind: unsafe extern "C" fn(Object, Object, u64) -> c_int,
        control: unsafe extern "C" fn(Object, c_int, *mut c_void) -> c_int,
    }
    struct fi_ops_fabric {
        _size: usize,
        domain: Opens<fi_info>,
        _other_objects: Skip<3>,
        trywait: unsafe extern "C" fn(Object, *mut Object, c_int) -> c_int,
    }
    struct fi_ops_domain { _size: usize, av_open: Opens<fi_av_attr>, cq_open: Opens<fi_cq_attr>, endpoint: Opens<fi_info> }
    struct fi_ops_mr { _size: usize, reg: Registers }
    struct fi_ops_av { _size: usize, insert: unsafe extern "C" fn(Object, *const u8, usize, *mut u64, u64, *mut c_void) -> c_int }
    struct fi_ops_cq {
        _size: usize,
        read: unsafe extern "C" fn(Object, *mut fi_cq_msg_entry, usize) -> isize,
        _readfrom: Skip<1>,
        readerr: unsafe extern "C" fn(Object, *mut fi_cq_err_entry, u64) -> isize,
    }
    struct fi_ops_cm { _size_and_setname: Skip<2>, getname: unsafe extern "C" fn(Object, *mut u8, *mut usize) -> c_int }
    struct fi_ops_msg { _size: usize, recv: Moves, _other_receives: Skip<2>, send: Moves }
}

#[cfg(all(test, not(loom)))]
#[test]
fn the_declarations_match_the_installed_headers() {
    let whole = [("fi_av_attr", size_of::<fi_av_attr>()), ("fi_cq_attr", size_of::<fi_cq_attr>())];
    let mut all = assertions();
    all.extend(whole.map(|(name, size)| format!("sizeof(struct {name}) == {size}")));
    all.push(format!("sizeof(struct fi_cq_err_entry) <= {}", size_of::<fi_cq_err_entry>()));
    let includes = ["fi_cm", "fi_errno"].map(|header| format!("#include <rdma/{header}.h>\n")).concat();
    let lines: String =
        all.iter().map(|assertion| format!("_Static_assert({assertion}, \"{assertion}\");\n")).collect();
    let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&source, includes + &lines).unwrap();
    let output = std::process::Command::new("cc").args(["-w", "-fsyntax-only"]).arg(source.path()).output().unwrap();
    assert!(output.status.success(), "this needs libfabric-dev:\n{}", String::from_utf8_lossy(&output.stderr));
}
