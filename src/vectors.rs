//! Compiles plain code for the vector and bit instructions that this processor turns out to have.

/// Calls `work`. Only what is inlined into it gains, so it and its inner loops are `#[inline(always)]`.
#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        use std::is_x86_feature_detected as has;
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
            // SAFETY: the processor has each feature that the function is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
