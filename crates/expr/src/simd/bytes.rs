//! Loops over a mask that take eight bits at a time from a table, so that no branch depends on the bits.

use arrow::buffer::BooleanBuffer;

use crate::vectorised;

/// For each set of eight bits, the places of those that are set.
pub static PLACES: [[u8; 8]; 256] = tables().0;
/// For each set of eight bits, how many are set below each.
static RANKS: [[u8; 8]; 256] = tables().1;

const fn tables() -> ([[u8; 8]; 256], [[u8; 8]; 256]) {
    let (mut places, mut ranks, mut at) = ([[0; 8]; 256], [[0; 8]; 256], 0usize);
    while at < 8 * 256 {
        let (bits, bit) = (at / 8, at % 8);
        ranks[bits][bit] = (bits & ((1 << bit) - 1)).count_ones() as u8;
        if bits >> bit & 1 == 1 {
            places[bits][ranks[bits][bit] as usize] = bit as u8;
        }
        at += 1;
    }
    (places, ranks)
}

#[inline(always)]
pub(super) fn offset_by(eight: &[u8; 8], base: u32) -> [u32; 8] {
    let mut sums = [base; 8];
    for index in 0..8 {
        sums[index] += u32::from(eight[index]);
    }
    sums
}

/// For each set bit, how many are set before it. A clear bit gets some lesser number than are set in all, or zero.
pub fn ranks(bits: &BooleanBuffer) -> Vec<u32> {
    let (mut ranks, last) = (vec![[[0; 8]; 8]; bits.len().div_ceil(64)], bits.count_set_bits().max(1) as u32 - 1);
    vectorised! {
        let mut before = 0;
        for (ranks, word) in ranks.iter_mut().zip(bits.bit_chunks().iter_padded()) {
            for (ranks, byte) in ranks.iter_mut().zip(word.to_le_bytes()) {
                *ranks = offset_by(&RANKS[usize::from(byte)], before);
                before += byte.count_ones();
            }
        }
    }
    let mut ranks = ranks.into_flattened().into_flattened();
    ranks.truncate(bits.len());
    ranks.iter_mut().rev().take_while(|rank| **rank > last).for_each(|rank| *rank = last);
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::positions;

    #[test]
    fn ranks_and_positions_are_each_others_inverse() {
        let mut rng = fastrand::Rng::with_seed(3);
        for len in 0..400 {
            let density = rng.f64() * 1.2 - 0.1;
            let bits = BooleanBuffer::collect_bool(len + 3, |_| rng.f64() < density).slice(3, len);
            let (places, ranks) = (positions(&bits), ranks(&bits));
            assert!(places.iter().copied().eq(bits.set_indices_u32()));
            assert!(places.iter().map(|&place| ranks[place as usize]).eq(0..places.len() as u32));
            assert!(ranks.len() == len && ranks.iter().all(|&rank| (rank as usize) < places.len().max(1)));
        }
    }
}
