//! The masks in AVX-512.

use std::arch::x86_64::*;

use super::*;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx512bw,avx512vbmi2,popcnt")]
pub fn split(
    padded: &[u8],
    range: Range<usize>,
    underscores: bool,
    words: &mut Vec<Span>,
    left: &mut Leftovers,
) {
    split_with(
        |block| classify(block),
        |bits, base, out| list(bits, base, out),
        padded,
        range,
        underscores,
        words,
        left,
    );
}

#[inline]
#[target_feature(enable = "avx512f")]
fn load(block: &[u8; 64]) -> __m512i {
    // SAFETY: the block is one vector long, and this load needs no alignment.
    unsafe { _mm512_loadu_si512(block.as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn classify(block: &[u8; 64]) -> Masks {
    let vector = load(block);
    let all = |byte: u8| _mm512_set1_epi8(byte as i8);
    let is = |byte| _mm512_cmpeq_epi8_mask(vector, all(byte));
    let within = |vector, first: u8, last: u8| {
        _mm512_cmple_epu8_mask(_mm512_sub_epi8(vector, all(first)), all(last - first))
    };
    Masks {
        letter: within(_mm512_or_si512(vector, all(32)), b'a', b'z') | _mm512_movepi8_mask(vector),
        digit: within(vector, b'0', b'9'),
        underscore: is(b'_'),
        apostrophe: is(b'\''),
        dot: is(b'.'),
        comma: is(b',') | is(b';'),
        sign: is(b'+') | is(b'#'),
    }
}

#[inline]
#[target_feature(enable = "avx512bw,avx512vbmi2")]
fn list(bits: u64, base: u32, out: &mut [u32; 64]) {
    let places = _mm512_maskz_compress_epi8(bits, load(&std::array::from_fn(|at| at as u8)));
    let quarters = [
        _mm512_extracti32x4_epi32::<0>(places),
        _mm512_extracti32x4_epi32::<1>(places),
        _mm512_extracti32x4_epi32::<2>(places),
        _mm512_extracti32x4_epi32::<3>(places),
    ];
    for (quarter, out) in quarters.into_iter().zip(out.as_chunks_mut::<16>().0) {
        let wide = _mm512_add_epi32(_mm512_cvtepu8_epi32(quarter), _mm512_set1_epi32(base as i32));
        // SAFETY: `out` is one vector long, and this store needs no alignment.
        unsafe { _mm512_storeu_si512(out.as_mut_ptr().cast(), wide) };
    }
}
