//! An entry point is a few instructions, and all share one way through the hook, so no function is compiled twice.

use std::mem::transmute;

use crate::hook::{Call, Caller, Scope};

/// See [the module](crate::cpu).
#[macro_export]
macro_rules! entry_point {
    ($symbol:ident as $name:literal ($($argument:ident: $type:ty),*) $(-> $result:ty)? = $target:path, $checked:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        pub unsafe extern "C-unwind" fn $symbol($($argument: $type),*) $(-> $result)? {
            ::core::arch::naked_asm!(
                ".cfi_startproc",
                "cmp byte ptr [rip + {on}], 0",
                "je {target}",
                "lea r11, [rip + {target}]",
                "lea r10, [rip + {checked}]",
                "cmp byte ptr [rip + {checking}], 0",
                "cmovne r11, r10",
                "lea r10, [rip + 2f]",
                "jmp {detour}",
                ".cfi_endproc",
                concat!("2: .byte 0", $(concat!("+1", $crate::nothing!($argument)),)* ", 4f - 3f"),
                concat!("3: .ascii \"", $name, "\""),
                "4:",
                on = sym $crate::hook::ON,
                target = sym $target,
                checking = sym $crate::hook::CHECKING,
                checked = sym $checked,
                detour = sym $crate::cpu::detour,
            )
        }
    };
}

/// See [the module](crate::cpu).
#[macro_export]
macro_rules! export_with_caller {
    ($symbol:ident($($argument:ident: $type:ty),*) -> $result:ty, $caller:ident => $body:block) => {
        const _: () = {
            // The return address comes as a further floating-point argument, which moves none of the others.
            unsafe extern "C-unwind" fn body($($argument: $type,)* _: f64, _: f64, address: f64) -> $result {
                let $caller = $crate::hook::Caller::Address(address.to_bits() as usize);
                $body
            }

            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            unsafe extern "C-unwind" fn $symbol($($argument: $type),*) -> $result {
                ::core::arch::naked_asm!(
                    ".cfi_startproc",
                    "movq xmm2, qword ptr [rsp]",
                    "movaps xmm3, xmm2",
                    "movaps xmm4, xmm2",
                    "jmp {body}",
                    ".cfi_endproc",
                    body = sym body,
                )
            }
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! nothing {
    ($_:ident) => {
        ""
    };
}

const IN_REGISTERS: usize = 6;
const MOST_ON_STACK: usize = 10;

/// What an entry point says of itself. Its name follows.
#[repr(C)]
struct Entry {
    arguments: u8,
    name_length: u8,
}

/// The top of the stack in [`detour`]. The other arguments follow.
#[repr(C)]
struct Frame {
    registers: [usize; IN_REGISTERS],
    _alignment: usize,
    return_address: usize,
}

/// Takes the place of the function in `r11`, whose [`Entry`] is in `r10`.
///
/// # Safety
/// Only an entry point may jump here.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn detour() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov rdi, rsp",
        "mov rsi, r10",
        "mov rdx, r11",
        "call {hooked}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        hooked = sym hooked,
    )
}

/// Arguments on the stack, which is where C puts a struct this large.
#[repr(C)]
struct Stacked([usize; MOST_ON_STACK]);

unsafe extern "C-unwind" fn hooked(frame: *const Frame, entry: *const Entry, target: *const ()) -> usize {
    type Short = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;
    type Seven = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> usize;
    type Long = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, Stacked) -> usize;
    // SAFETY: the entry point and `detour` laid these out. Each argument fills a word, and in the System V convention a
    // function ignores any beyond its own.
    unsafe {
        let name = std::slice::from_raw_parts(entry.add(1).cast(), (*entry).name_length.into());
        let (name, caller) = (str::from_utf8_unchecked(name), Caller::Address((*frame).return_address));
        let _call = Scope::open(Call { name, caller });
        let [a, b, c, d, e, f] = (*frame).registers;
        let on_stack = usize::from((*entry).arguments).saturating_sub(IN_REGISTERS);
        let word = |index| if index < on_stack { frame.add(1).cast::<usize>().add(index).read_volatile() } else { 0 };
        match on_stack {
            0 => transmute::<*const (), Short>(target)(a, b, c, d, e, f),
            // Most calls that move a message have seven arguments.
            1 => transmute::<*const (), Seven>(target)(a, b, c, d, e, f, word(0)),
            _ => transmute::<*const (), Long>(target)(a, b, c, d, e, f, Stacked(std::array::from_fn(word))),
        }
    }
}

/// The name under which Linux uses the counter as its clock. It does so only if all processors' counters agree.
pub const CLOCK_SOURCE: Option<&str> = Some("tsc");

#[inline(always)]
pub fn counter() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}
