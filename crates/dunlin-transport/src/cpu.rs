//! What depends on the processor.

/// Asks for the cache line at `address`, ready to be written. It never faults.
#[inline(always)]
pub fn prefetch_for_write<T>(address: *const T) {
    // SAFETY: a prefetch changes no memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}
