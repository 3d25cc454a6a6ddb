//! The loops that the kernels of every register width share. Each is given the step for one register, which must fill
//! all the slots that it is handed.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

/// [`short_runs`](super::short_runs). Treating both kinds of run alike, and always writing `STEP` numbers, avoids most
/// mispredicted branches. `step` is given the bytes from its first number on, and whether they are packed or repeated.
#[inline(always)]
pub(super) fn short_runs<const STEP: usize>(
    runs: &[u8],
    width: usize,
    limit: usize,
    out: &mut Vec<u32>,
    step: impl Fn(&[u8; 64], bool, &mut [MaybeUninit<u32>; STEP]),
) -> usize {
    assert!((1..=8).contains(&width));
    out.reserve(limit.saturating_sub(out.len()) + STEP);
    let (mut at, mut len) = (0, out.len());
    while let Some(&header @ ..0x80) = runs.get(at) {
        let (is_packed, half) = (header & 1 == 1, usize::from(header >> 1));
        let (count, size) = select_unpredictable(is_packed, (8 * half, width * half), (half, 1));
        if len + count > limit || at + 1 + size + 64 > runs.len() {
            break;
        }
        let (mut done, stride) = (0, width * usize::from(is_packed));
        loop {
            // SAFETY: the bytes start within the run, which 64 follow. The slots start at or before `limit`, and there
            // is room for `STEP` beyond it.
            unsafe {
                let packed = &*runs.as_ptr().add(at + 1 + done / 8 * stride).cast();
                step(packed, is_packed, &mut *out.as_mut_ptr().add(len + done).cast());
            }
            done += STEP;
            if done >= count {
                break;
            }
        }
        (at, len) = (at + 1 + size, len + count);
    }
    // SAFETY: each run has stored at least as many numbers as it added to `len`.
    unsafe { out.set_len(len) };
    at
}

/// [`compress`](super::compress) with registers of `BYTES`. `step` puts the values whose bit is set first in the slots.
#[inline(always)]
pub(super) fn compress<T: Copy, const BYTES: usize>(
    values: &[T],
    mask: &[u64],
    step: impl Fn(&[T], u64, &mut [MaybeUninit<T>]),
) -> Vec<T> {
    let (lanes, (whole, rest)) = (BYTES / size_of::<T>(), values.as_chunks::<64>());
    let count: usize = mask.iter().map(|word| word.count_ones() as usize).sum();
    let (mut kept, mut len) = (Vec::<T>::with_capacity(count + lanes), 0);
    for (values, &word) in whole.iter().zip(mask) {
        for first in (0..64).step_by(lanes) {
            let bits = word >> first & ((1 << lanes) - 1);
            // SAFETY: `len` is at most `count`, and there is room for a register beyond that.
            let slots = unsafe { kept.spare_capacity_mut().get_unchecked_mut(len..len + lanes) };
            step(&values[first..first + lanes], bits, slots);
            len += bits.count_ones() as usize;
        }
    }
    // SAFETY: each step has written as many values as it added to `len`.
    unsafe { kept.set_len(len) };
    kept.extend(rest.iter().enumerate().filter(|(bit, _)| mask[whole.len()] >> bit & 1 == 1).map(|(_, value)| *value));
    kept
}
