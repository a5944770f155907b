//! Rust cannot read a function's return address, so here a C call's place is unknown.

/// See [the module](crate::cpu).
#[macro_export]
macro_rules! entry_point {
    ($symbol:ident as $name:literal ($($argument:ident: $type:ty),*) $(-> $result:ty)? = $target:path, $checked:path) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $symbol($($argument: $type),*) $(-> $result)? {
            use $crate::hook::{Call, Caller, Scope, is_checking, is_on};
            let _call = is_on().then(|| Scope::open(Call { name: $name, caller: Caller::Address(0) }));
            // SAFETY: the caller passes what the target needs.
            unsafe { if is_checking() { $checked($($argument),*) } else { $target($($argument),*) } }
        }
    };
}

/// See [the module](crate::cpu).
#[macro_export]
macro_rules! export_with_caller {
    ($symbol:ident($($argument:ident: $type:ty),*) -> $result:ty, $caller:ident => $body:block) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $symbol($($argument: $type),*) -> $result {
            let $caller = $crate::hook::Caller::Address(0);
            $body
        }
    };
}

pub const CLOCK_SOURCE: Option<&str> = None;

pub fn counter() -> u64 {
    unreachable!("there is no clock source for it")
}
