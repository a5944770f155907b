//! `entry_points!([symbol ...] as "name" (argument ...) = target)` exports each symbol as a way to `target`.
//!
//! While `libmpi`'s hook is on, a call passes through it here, so that reports name the Fortran caller's line. The C
//! call inside then counts as part of this one.

#[cfg(target_arch = "x86_64")]
macro_rules! entry_points {
    ([$($symbol:ident)+] as $name:literal $arguments:tt = $target:path) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $symbol() {
            // The detour's registers and record are those of `dunlin_trace::entry_point`.
            core::arch::naked_asm!(
                concat!(
                    ".cfi_startproc
                    mov rax, [rip + dunlin_fortran_hook@GOTPCREL]
                    mov r10, [rax]
                    cmp byte ptr [r10], 0
                    je {0}
                    lea r10, [rip + 2f]
                    lea r11, [rip + {0}]
                    jmp [rax + 8]
                    .cfi_endproc
                    2: .byte ", count!($arguments), ", 4f - 3f
                    3: .ascii \"", $name, "\"
                    4:"
                ),
                sym $target,
            )
        }
    )+};
}

#[cfg(target_arch = "x86_64")]
macro_rules! count {
    (($($argument:ident)*)) => { concat!("0", $(count!($argument)),*) };
    ($argument:ident) => { "+1" };
}

/// Here the hook knows no caller's place, so it is enough that the C call passes through it.
#[cfg(not(target_arch = "x86_64"))]
macro_rules! entry_points {
    ([$($symbol:ident)+] as $name:literal $arguments:tt = $target:path) => {
        $(entry_points!(@one $symbol $arguments $target);)+
    };
    (@one $symbol:ident ($($argument:ident)*) $target:path) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $symbol($($argument: usize),*) {
            // Every argument fills a word.
            let target: unsafe extern "C-unwind" fn($($argument: usize),*) = std::mem::transmute($target as *const ());
            target($($argument),*)
        }
    };
}

/// Exports a function that calls no MPI under each of several names.
macro_rules! exports {
    ($($symbol:expr),+ => $parameters:tt -> $result:ty $body:block) => {$(
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported $parameters -> $result $body
        };
    )+};
}
