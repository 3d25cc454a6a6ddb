//! Evenly spaced integers, such as the ids of a table or the hours of a year, numbered so that they can index an array.

use std::ops::RangeInclusive;

use crate::simd;

/// The integers from `first` to `last` that are a whole number of steps apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    first: i64,
    last: i64,
    /// Zero if there is only one point.
    step: u64,
    /// The step is an odd number times a power of two. This is the inverse of the first, modulo 2^64.
    inverse: u64,
    shift: u32,
}

impl Grid {
    fn new(first: i64, last: i64, step: u64) -> Self {
        let shift = step.max(1).trailing_zeros();
        let odd = step.max(1) >> shift;
        // Newton's method doubles the number of right bits each time, and starts with three.
        let inverse = (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
        Self { first, last, step, inverse, shift }
    }

    /// Every integer of a range that is not empty.
    pub fn unit(range: &RangeInclusive<i64>) -> Self {
        Self::new(*range.start(), *range.end(), 1)
    }

    /// The grid with the fewest points that has all of `keys`, unless there are none.
    pub fn of(keys: &[i64]) -> Option<Self> {
        let (first, last) = Some(simd::range(keys)).filter(|range| !range.is_empty())?.into_inner();
        let mut grid = Self::new(first, last, last.abs_diff(first));
        let mut last_place = grid.last_place();
        for &key in keys {
            if grid.step <= 1 {
                break;
            }
            if grid.place(key) > last_place {
                grid = Self::new(first, last, gcd(grid.step, key.abs_diff(first)));
                last_place = grid.last_place();
            }
        }
        Some(grid)
    }

    /// The grid with the fewest points that has those of both.
    pub fn union(self, other: Self) -> Self {
        let step = gcd(gcd(self.step, other.step), self.first.abs_diff(other.first));
        Self::new(self.first.min(other.first), self.last.max(other.last), step)
    }

    /// The same points, and up to `points` more on each side.
    pub fn padded(self, points: u64) -> Self {
        let room = |from: i64, to: i64| points.min(from.abs_diff(to) / self.step.max(1)) * self.step;
        let first = self.first.wrapping_sub_unsigned(room(self.first, i64::MIN));
        Self { first, last: self.last.wrapping_add_unsigned(room(self.last, i64::MAX)), ..self }
    }

    /// The number of the last point. The first is number zero.
    pub fn last_place(&self) -> u64 {
        self.last.abs_diff(self.first) / self.step.max(1)
    }

    /// The number of a point. Any other key gets one above [`Grid::last_place`], since no two keys get the same.
    #[inline(always)]
    pub fn place(&self, key: i64) -> u64 {
        (key.wrapping_sub(self.first) as u64).wrapping_mul(self.inverse).rotate_right(self.shift)
    }

    /// The first point, if every integer after it is a point too.
    pub(crate) fn first_if_unit(&self) -> Option<i64> {
        (self.inverse == 1 && self.shift == 0).then_some(self.first)
    }

    /// The numbers of the points from `min` to `max`, if there are any.
    pub fn places_between(&self, min: i64, max: i64) -> Option<RangeInclusive<u64>> {
        let (min, max, step) = (min.max(self.first), max.min(self.last), self.step.max(1));
        let places = min.abs_diff(self.first).div_ceil(step)..=max.abs_diff(self.first) / step;
        (min <= max && !places.is_empty()).then_some(places)
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_its_points_in_order_and_no_other_keys() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (origin, step) = (i128::from(rng.i64(..) >> rng.u8(..64)), i128::from(rng.u64(..) >> rng.u8(..64)));
            let points = (0..rng.usize(..9)).filter_map(|_| i64::try_from(origin + step * rng.i128(-20..20)).ok());
            let keys = Vec::from_iter(points.chain([origin as i64]));
            let (some, others) = keys.split_at(keys.len() / 2);
            let tight = [some, others].into_iter().filter_map(Grid::of).reduce(Grid::union).unwrap();
            assert_eq!(Some(tight), Grid::of(&keys));
            assert!(tight.last_place() < 40);

            let grid = tight.padded(rng.u64(..5));
            for key in keys.iter().flat_map(|key| [*key, key.wrapping_add(1), key.wrapping_sub(2), !key]) {
                let (distance, step) = (key.abs_diff(grid.first), grid.step.max(1));
                let expected =
                    ((grid.first..=grid.last).contains(&key) && distance % step == 0).then(|| distance / step);
                assert!(expected.is_some() || !keys.contains(&key));
                assert_eq!(Some(grid.place(key)).filter(|place| *place <= grid.last_place()), expected);
                assert_eq!(grid.places_between(key, key), expected.map(|place| place..=place));
            }
        }
    }
}
