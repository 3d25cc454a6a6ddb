//! Actions on numbers.

use crate::{Error, Rdd};

/// Rust's integers and floats.
pub trait Number: Copy + Default + Send + Sync + 'static {
    /// The sum, unless it overflows.
    fn plus(self, other: Self) -> Option<Self>;

    /// The nearest `f64`.
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($plus:expr; $($number:ty),*) => {$(
        impl Number for $number {
            fn plus(self, other: Self) -> Option<Self> {
                $plus(self, other)
            }

            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(Self::checked_add; i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
numbers!(|a, b| Some(a + b); f32, f64);

/// A summary of some numbers. With none, all but the count are NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stats {
    /// How many there are.
    pub count: u64,
    /// Their mean.
    pub mean: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// The sum of their squared distances from the mean.
    squares: f64,
}

impl Stats {
    const EMPTY: Self = Self { count: 0, mean: f64::NAN, min: f64::NAN, max: f64::NAN, squares: f64::NAN };

    /// Moves the mean by a difference, so that large values do not cancel.
    fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let shift = gap * other.count as f64 / count as f64;
        let squares = self.squares + other.squares + gap * shift * self.count as f64;
        Self { count, mean: self.mean + shift, min: self.min.min(other.min), max: self.max.max(other.max), squares }
    }

    /// The variance of the numbers as a whole population.
    pub fn variance(&self) -> f64 {
        self.squares / self.count as f64
    }

    /// The variance of the population that the numbers are a sample of.
    pub fn sample_variance(&self) -> f64 {
        self.squares / (self.count as f64 - 1.0)
    }
}

impl<T: Number> Rdd<T> {
    /// The total. One that overflows `T` is an error.
    pub fn sum(&self) -> Result<T, Error> {
        let total = self.aggregate(Some(T::default()), |total, number| total?.plus(number), |a, b| a?.plus(b?))?;
        total.ok_or_else(|| Error::Invalid(format!("the sum overflows {}", std::any::type_name::<T>())))
    }

    /// The count, mean, variance and range, in one pass.
    pub fn stats(&self) -> Result<Stats, Error> {
        let one = |value: f64| Stats { count: 1, mean: value, min: value, max: value, squares: 0.0 };
        self.aggregate(Stats::EMPTY, |stats, number| stats.merge(one(number.to_f64())), Stats::merge)
    }

    /// The mean, or NaN for no numbers.
    pub fn mean(&self) -> Result<f64, Error> {
        Ok(self.stats()?.mean)
    }

    /// See [`Stats::variance`].
    pub fn variance(&self) -> Result<f64, Error> {
        Ok(self.stats()?.variance())
    }

    /// The square root of [`Rdd::variance`].
    pub fn stdev(&self) -> Result<f64, Error> {
        self.variance().map(f64::sqrt)
    }

    /// See [`Stats::sample_variance`].
    pub fn sample_variance(&self) -> Result<f64, Error> {
        Ok(self.stats()?.sample_variance())
    }

    /// The square root of [`Rdd::sample_variance`].
    pub fn sample_stdev(&self) -> Result<f64, Error> {
        self.sample_variance().map(f64::sqrt)
    }

    /// The edges of so many equal buckets from the least number to the greatest, and the count in each.
    pub fn histogram(&self, buckets: usize) -> Result<(Vec<f64>, Vec<u64>), Error> {
        let Stats { min, max, .. } = self.stats()?;
        if buckets == 0 || !(max - min).is_finite() {
            return Err(Error::Invalid("a histogram needs a bucket, and numbers with a finite range".into()));
        }
        let buckets = if min == max { 1 } else { buckets };
        let edges =
            Vec::from_iter((0..buckets).map(|bucket| min + (max - min) * bucket as f64 / buckets as f64).chain([max]));
        self.histogram_with(&edges).map(|counts| (edges, counts))
    }

    /// The count between each two ascending edges. A bucket leaves out its upper edge, unless it is the last.
    pub fn histogram_with(&self, edges: &[f64]) -> Result<Vec<u64>, Error> {
        let (&[first, .., last], true) = (edges, edges.is_sorted()) else {
            return Err(Error::Invalid("a histogram needs two or more edges, in ascending order".into()));
        };
        let add = |mut counts: Vec<u64>, number: T| {
            if (first..=last).contains(&number.to_f64()) {
                counts[edges[1..edges.len() - 1].partition_point(|edge| *edge <= number.to_f64())] += 1;
            }
            counts
        };
        self.aggregate(vec![0; edges.len() - 1], add, |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect())
    }
}
