//! The two steps of a sweep on 32 sums at once, in AVX-512, AVX2 or portable code, chosen at run time.

pub const LANES: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
pub struct Lanes(pub [u16; LANES]);

/// Work that is compiled once for each kind of processor. `run` must be inlined.
pub trait Job {
    /// `add(sums, weights, weight)` adds to each sum the high half of its weight times `weight`, and
    /// 1 more unless its weight is 0. `reaching(sums, needed)` has a bit for each sum that is as high
    /// as its lane needs.
    fn run(self, add: impl Fn(&mut Lanes, &Lanes, u16), reaching: impl Fn(&Lanes, &Lanes) -> u32);
}

pub fn run(job: impl Job) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bw") {
        // SAFETY: the processor has the feature that the function is compiled for.
        return unsafe { x86::run_in_avx512(job) };
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature that the function is compiled for.
        return unsafe { x86::run_in_avx2(job) };
    }
    run_portably(job);
}

fn run_portably(job: impl Job) {
    let add = |sums: &mut Lanes, weights: &Lanes, weight: u16| {
        for (sum, own) in sums.0.iter_mut().zip(weights.0) {
            let product = ((u32::from(own) * u32::from(weight)) >> 16) as u16;
            *sum = sum.saturating_add(product + own.min(1));
        }
    };
    let reaching = |sums: &Lanes, needed: &Lanes| {
        let reaches = |lane: usize| sums.0[lane] >= needed.0[lane];
        // Mostly none does, and the compiler makes vectors of this test.
        match (0..LANES).fold(false, |any, lane| any | reaches(lane)) {
            true => (0..LANES).fold(0, |bits, lane| bits | u32::from(reaches(lane)) << lane),
            false => 0,
        }
    };
    job.run(add, reaching);
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Job, Lanes};

    #[target_feature(enable = "avx512bw")]
    pub fn run_in_avx512(job: impl Job) {
        // SAFETY: both types are 64 bytes, of which any are valid.
        let vector = |lanes: &Lanes| unsafe { transmute::<Lanes, __m512i>(*lanes) };
        let add = |sums: &mut Lanes, weights: &Lanes, weight: u16| {
            let products = _mm512_mulhi_epu16(vector(weights), _mm512_set1_epi16(weight as i16));
            let rounding = _mm512_min_epu16(vector(weights), _mm512_set1_epi16(1));
            let added = _mm512_adds_epu16(vector(sums), _mm512_add_epi16(products, rounding));
            // SAFETY: as above.
            *sums = unsafe { transmute::<__m512i, Lanes>(added) };
        };
        job.run(add, |sums, needed| _mm512_cmpge_epu16_mask(vector(sums), vector(needed)));
    }

    #[target_feature(enable = "avx2")]
    pub fn run_in_avx2(job: impl Job) {
        // SAFETY: both types are 64 bytes, of which any are valid.
        let halves = |lanes: &Lanes| unsafe { transmute::<Lanes, [__m256i; 2]>(*lanes) };
        let add = |sums: &mut Lanes, weights: &Lanes, weight: u16| {
            let added = |half: usize| {
                let weights = halves(weights)[half];
                let products = _mm256_mulhi_epu16(weights, _mm256_set1_epi16(weight as i16));
                let rounding = _mm256_min_epu16(weights, _mm256_set1_epi16(1));
                _mm256_adds_epu16(halves(sums)[half], _mm256_add_epi16(products, rounding))
            };
            // SAFETY: as above.
            *sums = unsafe { transmute::<[__m256i; 2], Lanes>([added(0), added(1)]) };
        };
        job.run(add, |sums, needed| {
            let reaches = |half: usize| {
                let sums = halves(sums)[half];
                _mm256_cmpeq_epi16(_mm256_max_epu16(sums, halves(needed)[half]), sums)
            };
            // Packing takes eight lanes from each half in turn, which the permutation undoes.
            let bytes = _mm256_packs_epi16(reaches(0), reaches(1));
            _mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b11_01_10_00>(bytes)) as u32
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Clone, Debug, PartialEq)]
    struct Step {
        sums: Lanes,
        weights: Lanes,
        weight: u16,
        reached: u32,
    }

    impl Job for &mut Step {
        fn run(
            self,
            add: impl Fn(&mut Lanes, &Lanes, u16),
            reaching: impl Fn(&Lanes, &Lanes) -> u32,
        ) {
            self.reached = reaching(&self.sums, &self.weights);
            add(&mut self.sums, &self.weights, self.weight);
        }
    }

    fn lanes() -> impl Strategy<Value = Lanes> {
        prop::array::uniform32(prop_oneof![0..3u16, any::<u16>()]).prop_map(Lanes)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn every_processor_gives_the_same(sums in lanes(), weights in lanes(), weight: u16) {
            let step = Step { sums, weights, weight, reached: 0 };
            let (mut portable, mut widest) = (step.clone(), step.clone());
            run_portably(&mut portable);
            run(&mut widest);
            prop_assert_eq!(&widest, &portable);
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                let mut avx2 = step;
                // SAFETY: the processor has the feature that the function is compiled for.
                unsafe { x86::run_in_avx2(&mut avx2) };
                prop_assert_eq!(avx2, portable);
            }
        }
    }
}
