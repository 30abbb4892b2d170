//! The masks in AVX2.

use std::arch::x86_64::*;

use super::*;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,popcnt")]
pub fn split(
    padded: &[u8],
    range: Range<usize>,
    underscores: bool,
    words: &mut Vec<Span>,
    left: &mut Leftovers,
) {
    split_with(|block| classify(block), list, padded, range, underscores, words, left);
}

#[inline]
#[target_feature(enable = "avx2")]
fn classify(block: &[u8; 64]) -> Masks {
    let start = block.as_ptr().cast::<__m256i>();
    // SAFETY: the block is two vectors long, and these loads need no alignment.
    let (low, high) = unsafe { (_mm256_loadu_si256(start), _mm256_loadu_si256(start.add(1))) };
    let bits = |vector| u64::from(_mm256_movemask_epi8(vector) as u32);
    let all = |byte: u8| _mm256_set1_epi8(byte as i8);
    let is = |vector, byte| _mm256_cmpeq_epi8(vector, all(byte));
    let within = |vector, first: u8, last: u8| {
        let offset = _mm256_sub_epi8(vector, all(first));
        _mm256_cmpeq_epi8(_mm256_min_epu8(offset, all(last - first)), offset)
    };
    macro_rules! mask {
        ($vector:ident => $test:expr) => {{
            let test = |$vector| bits($test);
            test(low) | test(high) << 32
        }};
    }
    Masks {
        letter: mask!(v => _mm256_or_si256(v, within(_mm256_or_si256(v, all(32)), b'a', b'z'))),
        digit: mask!(v => within(v, b'0', b'9')),
        underscore: mask!(v => is(v, b'_')),
        apostrophe: mask!(v => is(v, b'\'')),
        dot: mask!(v => is(v, b'.')),
        comma: mask!(v => _mm256_or_si256(is(v, b','), is(v, b';'))),
        sign: mask!(v => _mm256_or_si256(is(v, b'+'), is(v, b'#'))),
    }
}
