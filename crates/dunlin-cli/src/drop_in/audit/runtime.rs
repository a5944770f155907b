//! What libc would provide: system calls, and the functions that the compiler calls.

use core::arch::asm;
use core::ffi::CStr;

#[cfg(target_arch = "x86_64")]
const CALLS: [usize; 3] = [20, 231, 269];
#[cfg(target_arch = "aarch64")]
const CALLS: [usize; 3] = [66, 94, 48];
const WRITEV: usize = CALLS[0];
const EXIT_GROUP: usize = CALLS[1];
const FACCESSAT: usize = CALLS[2];
const AT_FDCWD: usize = -100isize as usize;

/// # Safety
/// The arguments are as the call requires.
unsafe fn system_call(number: usize, [first, second, third]: [usize; 3]) -> usize {
    let result;
    // SAFETY: this is the kernel's calling convention.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inout("rax") number => result, in("rdi") first, in("rsi") second, in("rdx") third,
            out("rcx") _, out("r11") _);
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inout("x0") first => result, in("x1") second, in("x2") third);
    }
    result
}

/// Writes to standard error, in one piece.
pub fn complain<const N: usize>(parts: [&[u8]; N]) {
    let vectors = parts.map(|part| [part.as_ptr() as usize, part.len()]);
    // SAFETY: each pair is an `iovec` of live bytes.
    unsafe { system_call(WRITEV, [2, vectors.as_ptr() as usize, N]) };
}

pub fn exists(path: &CStr) -> bool {
    // SAFETY: the path is a string.
    unsafe { system_call(FACCESSAT, [AT_FDCWD, path.as_ptr() as usize, 0]) == 0 }
}

pub fn exit(code: usize) -> ! {
    loop {
        // SAFETY: the call takes any number.
        unsafe { system_call(EXIT_GROUP, [code, 0, 0]) };
    }
}

#[cfg(not(test))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(super::CANNOT_RUN)
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: the caller passes a string.
    (0..).take_while(|&index| unsafe { text.add(index).read_volatile() } != 0).count()
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: the caller passes that many bytes.
    let difference = |index| unsafe { i32::from(left.add(index).read_volatile()) - i32::from(*right.add(index)) };
    (0..length).map(difference).find(|&difference| difference != 0).unwrap_or(0)
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: the caller's promise is the same.
    unsafe { memcmp(left, right, length) }
}

#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    // SAFETY: the caller passes that many bytes.
    (0..length).for_each(|index| unsafe { to.add(index).write_volatile(*from.add(index)) });
    to
}
