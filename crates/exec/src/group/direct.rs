//! Finds groups by indexing an array, when each key column has a small domain: a range of integers, or a dictionary.
//!
//! Over ranges the array is complete: a key that it lacks is new. Dictionaries come and go, and may repeat a value,
//! so over those it is only a cache in front of the hash index.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::ScalarBuffer;
use rddql_expr::{Batch, Column, simd, vectorised};

use crate::keys::KeyKind;

/// An array of this many slots is always worth trying.
const SMALL_DOMAIN: u64 = 1 << 16;
const LARGEST_DOMAIN: u64 = 1 << 24;
/// Beyond a small domain, the most slots for each row so far.
const SLOTS_PER_ROW: u64 = 16;
/// In a slot whose group is about to be filled in.
const CLAIMED: u32 = u32::MAX;

/// The values of one column that the array covers. Digit 0 stands for NULL.
#[derive(Clone)]
enum Domain {
    Range { min: i64, max: i64 },
    Dictionary(ArrayRef),
}

/// One column of a batch: the domain that it needs, and its values if they are integers.
struct Observed(Domain, ScalarBuffer<i64>);

#[derive(Default)]
pub struct DirectIndex {
    /// The integers seen so far, or the last dictionary, for each column.
    seen: Vec<Domain>,
    /// What `groups` is laid out for; empty when it is not in use.
    domains: Vec<Domain>,
    /// Each slot's group plus one, or zero.
    groups: Vec<u32>,
}

impl Domain {
    fn size(&self) -> u64 {
        match self {
            Self::Range { min, max } => max.abs_diff(*min).saturating_add(2),
            Self::Dictionary(values) => values.len() as u64 + 1,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Range { min, max }, Self::Range { min: low, max: high }) => min <= low && high <= max,
            (Self::Dictionary(a), Self::Dictionary(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Leaves room on both sides of a range, so that the array is laid out again only a few times.
    fn padded(&self) -> Self {
        let &Self::Range { min, max } = self else { return self.clone() };
        let room = (max.abs_diff(min) / 8) as i64;
        Self::Range { min: min.saturating_sub(room), max: max.saturating_add(room) }
    }
}

fn observe(column: &Column, kind: KeyKind) -> Option<Observed> {
    if kind != KeyKind::Integer {
        return (!matches!(column, Column::Flat(_)))
            .then(|| Observed(Domain::Dictionary(column.entries().clone()), Vec::new().into()));
    }
    let keys = column.i64s();
    let (min, max) = match column.nulls() {
        None => simd::range(&keys).into_inner(),
        Some(nulls) => simd::range(&simd::gather(&keys, &simd::positions(nulls.inner()))).into_inner(),
    };
    // A column of NULLs needs no range, so any will do.
    Some(Observed(if min <= max { Domain::Range { min, max } } else { Domain::Range { min: 0, max: 0 } }, keys))
}

impl DirectIndex {
    pub fn is_in_use(&self) -> bool {
        !self.domains.is_empty()
    }

    /// Whether every group is in the array.
    pub fn is_complete(&self) -> bool {
        self.is_in_use() && self.domains.iter().all(|domain| matches!(domain, Domain::Range { .. }))
    }

    /// Each row's slot, unless the domain is too large. `known` has the keys of the groups so far.
    pub fn slots(&mut self, batch: &Batch, kinds: &[KeyKind], known: &[Batch], rows_so_far: usize) -> Option<Vec<u32>> {
        let slots = self.try_slots(batch, kinds, known, rows_so_far as u64);
        if slots.is_none() {
            (self.domains, self.groups) = Default::default();
        }
        slots
    }

    fn try_slots(&mut self, batch: &Batch, kinds: &[KeyKind], known: &[Batch], rows_so_far: u64) -> Option<Vec<u32>> {
        if self.seen.is_empty() && kinds == [KeyKind::Integer] {
            // These groups were numbered while their keys ascended.
            known.iter().for_each(|piece| _ = self.widen(piece, kinds));
        }
        let observed = self.widen(batch, kinds)?;
        if !self.is_in_use() || !self.domains.iter().zip(&self.seen).all(|(domain, seen)| domain.covers(seen)) {
            self.domains = self.seen.iter().map(Domain::padded).collect();
            // A cache may last for only one batch, so it must be cheap to clear.
            let limit = if self.is_complete() {
                (SLOTS_PER_ROW * rows_so_far).clamp(SMALL_DOMAIN, LARGEST_DOMAIN)
            } else {
                SMALL_DOMAIN
            };
            let size = self
                .domains
                .iter()
                .try_fold(1u64, |size, domain| size.checked_mul(domain.size()).filter(|size| *size <= limit))?;
            self.groups = vec![0; size as usize];
            if self.is_complete() {
                self.restore(kinds, known);
            }
        }
        Some(self.combine_digits(batch, &observed))
    }

    /// Makes `seen` cover a batch, unless some column has no domain.
    fn widen(&mut self, batch: &Batch, kinds: &[KeyKind]) -> Option<Vec<Observed>> {
        let observed: Vec<Observed> =
            batch.columns().iter().zip(kinds).map(|(column, kind)| observe(column, *kind)).collect::<Option<_>>()?;
        for (position, Observed(new, _)) in observed.iter().enumerate() {
            match (self.seen.get_mut(position), new) {
                (Some(Domain::Range { min, max }), Domain::Range { min: low, max: high }) => {
                    (*min, *max) = (*low.min(min), *high.max(max))
                }
                (Some(seen), _) => *seen = new.clone(),
                (None, _) => self.seen.push(new.clone()),
            }
        }
        Some(observed)
    }

    /// Puts the groups so far into a new array that is to be complete.
    fn restore(&mut self, kinds: &[KeyKind], known: &[Batch]) {
        let mut group = 0;
        for piece in known {
            let observed: Vec<Observed> =
                piece.columns().iter().zip(kinds).filter_map(|(column, kind)| observe(column, *kind)).collect();
            for slot in self.combine_digits(piece, &observed) {
                group += 1;
                self.groups[slot as usize] = group;
            }
        }
    }

    fn combine_digits(&self, batch: &Batch, observed: &[Observed]) -> Vec<u32> {
        let mut slots: Option<Vec<u32>> = None;
        for ((column, observed), domain) in batch.columns().iter().zip(observed).zip(&self.domains) {
            let (mut digits, nulls) = match (observed, domain, column) {
                (Observed(_, keys), &Domain::Range { min, .. }, _) => {
                    let digit = |key: i64| (key.wrapping_sub(min) as u32).wrapping_add(1);
                    (vectorised!(simd::map(keys, digit)), column.nulls())
                }
                (.., Column::Dictionary { codes, .. }) => {
                    (vectorised!(simd::map(codes.values(), |code| code + 1)), codes.nulls().cloned())
                }
                _ => (vec![1; batch.len()], None),
            };
            nulls.iter().flat_map(|nulls| simd::positions(&!nulls.inner())).for_each(|row| digits[row as usize] = 0);
            let base = domain.size() as u32;
            slots = Some(match slots {
                Some(slots) => vectorised!(simd::zip(&slots, &digits, |slot, digit| slot * base + digit)),
                None => digits,
            });
        }
        slots.unwrap_or_default()
    }

    /// The group in each slot, or `u32::MAX` if it has none.
    pub fn groups(&self, slots: &[u32]) -> Vec<u32> {
        simd::map(slots, |slot| self.groups[slot as usize].wrapping_sub(1))
    }

    /// The first row for each slot that has no group, if there is any.
    pub fn claim_unknown(&mut self, slots: &[u32], groups: &[u32]) -> Option<Vec<u32>> {
        let unknown = vectorised!(simd::mask(groups, |group| group == u32::MAX));
        let mut rows = (unknown.count_set_bits() > 0).then(|| simd::positions(&unknown))?;
        rows.retain(|&row| std::mem::replace(&mut self.groups[slots[row as usize] as usize], CLAIMED) == 0);
        Some(rows)
    }

    pub fn fill(&mut self, slots: &[u32], groups: &[u32]) {
        slots.iter().zip(groups).for_each(|(&slot, group)| self.groups[slot as usize] = group + 1);
    }

    pub fn bytes(&self) -> usize {
        4 * self.groups.len()
    }
}
