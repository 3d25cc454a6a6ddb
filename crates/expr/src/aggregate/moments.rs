//! Variance, covariance, regression, skewness and kurtosis.
//!
//! A state holds a count, means, and sums of powers of the distances from those means. It never holds plain sums of
//! squares, whose difference cancels when the values are far from zero. States merge by Chan's and Pébay's formulas.

use std::marker::PhantomData;

use super::{Accumulator, Aggregate, GroupIds, valid_rows};
use crate::Type::{Float64, Int64};
use crate::function::Signature::{self, Fixed};
use crate::{Column, Result, simd, vectorised};

/// Fewer rows than this are not worth two passes.
const FEW_ROWS: usize = 32;

const ONE: Signature = Fixed(&[Float64], &Float64);
const TWO: Signature = Fixed(&[Float64, Float64], &Float64);

pub(super) static FUNCTIONS: &[Aggregate] = &[
    Aggregate::new("var_samp", ONE, |_| spread(|[n, _, m2]| (n > 1.0).then(|| m2 / (n - 1.0))))
        .aliases(&["variance"])
        .doc("x", "The sample variance."),
    Aggregate::new("var_pop", ONE, |_| spread(|[n, _, m2]| Some(m2 / n))).doc("x", "The population variance."),
    Aggregate::new("stddev_samp", ONE, |_| spread(|[n, _, m2]| (n > 1.0).then(|| (m2 / (n - 1.0)).sqrt())))
        .aliases(&["stddev"])
        .doc("x", "The sample standard deviation."),
    Aggregate::new("stddev_pop", ONE, |_| spread(|[n, _, m2]| Some((m2 / n).sqrt())))
        .doc("x", "The population standard deviation."),
    Aggregate::new("sem", ONE, |_| spread(|[n, _, m2]| Some(m2.sqrt() / n)))
        .doc("x", "The standard error of the mean."),
    Aggregate::new("skewness", ONE, |_| shape(skewness)).doc("x", "The sample skewness."),
    Aggregate::new("kurtosis", ONE, |_| shape(kurtosis)).doc("x", "The sample excess kurtosis."),
    Aggregate::new("kurtosis_pop", ONE, |_| shape(|[n, _, m2, _, m4]| (m2 != 0.0).then(|| n * m4 / (m2 * m2) - 3.0)))
        .doc("x", "The population excess kurtosis."),
    Aggregate::new("covar_pop", TWO, |_| pairs(|[n, .., xy]| Some(xy / n))).doc("y, x", "The population covariance."),
    Aggregate::new("covar_samp", TWO, |_| pairs(|[n, .., xy]| (n > 1.0).then(|| xy / (n - 1.0))))
        .doc("y, x", "The sample covariance."),
    Aggregate::new("corr", TWO, |_| pairs(|[.., yy, xx, xy]| Some(xy / (xx.sqrt() * yy.sqrt()))))
        .doc("y, x", "The correlation coefficient; NaN if either is constant."),
    Aggregate::new("regr_slope", TWO, |_| pairs(|[.., xx, xy]| Some(xy / xx)))
        .doc("y, x", "The slope of the least-squares line."),
    Aggregate::new("regr_intercept", TWO, |_| pairs(|[_, y, x, _, xx, xy]| (xx != 0.0).then(|| y - xy / xx * x)))
        .doc("y, x", "The intercept of that line."),
    Aggregate::new("regr_r2", TWO, |_| {
        pairs(|[.., yy, xx, xy]| (xx != 0.0).then(|| if yy == 0.0 { 1.0 } else { xy / xx * xy / yy }))
    })
    .doc("y, x", "The coefficient of determination."),
    Aggregate::new("regr_avgy", TWO, |_| pairs(|[_, y, ..]| Some(y))).doc("y, x", "The mean of `y`."),
    Aggregate::new("regr_avgx", TWO, |_| pairs(|[_, _, x, ..]| Some(x))).doc("y, x", "The mean of `x`."),
    Aggregate::new("regr_syy", TWO, |_| pairs(|[.., yy, _, _]| Some(yy)))
        .doc("y, x", "The sum of squares of `y` about its mean."),
    Aggregate::new("regr_sxx", TWO, |_| pairs(|[.., xx, _]| Some(xx)))
        .doc("y, x", "The sum of squares of `x` about its mean."),
    Aggregate::new("regr_sxy", TWO, |_| pairs(|[.., xy]| Some(xy))).doc("y, x", "The sum of products about the means."),
    Aggregate::new("weighted_avg", TWO, |_| pairs(|[n, x, weight, .., both]| Some(x + both / n / weight)))
        .aliases(&["wavg"])
        .doc("x, weight", "The mean, with each value counted by its weight."),
    Aggregate::new("regr_count", Fixed(&[Float64, Float64], &Int64), |_| Box::new(super::count::Count::default()))
        .counting()
        .merged_by("sum")
        .doc("y, x", "The number of rows in which neither is NULL."),
];

fn skewness([n, _, m2, m3, _]: [f64; 5]) -> Option<f64> {
    (n > 2.0 && m2 != 0.0).then(|| n * (n - 1.0).sqrt() / (n - 2.0) * m3 / m2.powf(1.5))
}

fn kurtosis([n, _, m2, _, m4]: [f64; 5]) -> Option<f64> {
    (n > 3.0 && m2 != 0.0)
        .then(|| (n - 1.0) * ((n + 1.0) * n * m4 / (m2 * m2) - 3.0 * (n - 1.0)) / ((n - 2.0) * (n - 3.0)))
}

fn spread(result: fn([f64; 3]) -> Option<f64>) -> Box<dyn Accumulator> {
    Box::new(Moments { states: Vec::new(), result, kind: PhantomData::<Spread> })
}

fn shape(result: fn([f64; 5]) -> Option<f64>) -> Box<dyn Accumulator> {
    Box::new(Moments { states: Vec::new(), result, kind: PhantomData::<Shape> })
}

fn pairs(result: fn([f64; 6]) -> Option<f64>) -> Box<dyn Accumulator> {
    Box::new(Moments { states: Vec::new(), result, kind: PhantomData::<Pairs> })
}

/// A kind of state. It starts with the count, and is all zeros for no rows.
trait Kind<const N: usize>: Send {
    /// The state of one row. A function of one argument gets it twice.
    fn of_row(y: f64, x: f64) -> [f64; N];
    /// The state of one or more rows, in two passes.
    fn of_rows(ys: &[f64], xs: &[f64]) -> [f64; N];
    /// `b` has at least one row.
    fn merged(a: [f64; N], b: [f64; N]) -> [f64; N];
}

/// The sum of `term` over pairs, in separate lanes so that it runs in SIMD.
#[inline(always)]
fn total(ys: &[f64], xs: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((y_chunks, y_rest), (x_chunks, x_rest)) = (ys.as_chunks::<16>(), xs.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (ys, xs) in y_chunks.iter().zip(x_chunks) {
        for lane in 0..16 {
            lanes[lane] += term(ys[lane], xs[lane]);
        }
    }
    lanes.into_iter().chain(y_rest.iter().zip(x_rest).map(|(&y, &x)| term(y, x))).sum()
}

/// Exact for equal values, so that their variance is exactly zero.
#[inline(always)]
fn mean(values: &[f64]) -> f64 {
    let first = values[0];
    first + total(values, values, |value, _| value - first) / values.len() as f64
}

/// The count, the mean, and the sum of squares.
struct Spread;

impl Kind<3> for Spread {
    fn of_row(y: f64, _: f64) -> [f64; 3] {
        [1.0, y, 0.0]
    }

    #[inline(always)]
    fn of_rows(ys: &[f64], _: &[f64]) -> [f64; 3] {
        let mean = mean(ys);
        [ys.len() as f64, mean, total(ys, ys, |y, _| (y - mean) * (y - mean))]
    }

    #[inline(always)]
    fn merged([na, a, a2]: [f64; 3], [nb, b, b2]: [f64; 3]) -> [f64; 3] {
        let step = (b - a) * (nb / (na + nb));
        [na + nb, a + step, a2 + b2 + na * step * (b - a)]
    }
}

/// The count, the mean, and the sums of the second, third and fourth powers.
struct Shape;

impl Kind<5> for Shape {
    fn of_row(y: f64, _: f64) -> [f64; 5] {
        [1.0, y, 0.0, 0.0, 0.0]
    }

    #[inline(always)]
    fn of_rows(ys: &[f64], _: &[f64]) -> [f64; 5] {
        let [n, mean, m2] = Spread::of_rows(ys, ys);
        [n, mean, m2, total(ys, ys, |y, _| (y - mean).powi(3)), total(ys, ys, |y, _| (y - mean).powi(4))]
    }

    #[inline(always)]
    fn merged([na, a, a2, a3, a4]: [f64; 5], [nb, b, b2, b3, b4]: [f64; 5]) -> [f64; 5] {
        let [n, mean, m2] = Spread::merged([na, a, a2], [nb, b, b2]);
        let step = (b - a) / n;
        let cross = na * nb * step * (b - a);
        let m3 = a3 + b3 + cross * step * (na - nb) + 3.0 * step * (na * b2 - nb * a2);
        let squares = cross * (na * na - na * nb + nb * nb) + 6.0 * (na * na * b2 + nb * nb * a2);
        [n, mean, m2, m3, a4 + b4 + step * step * squares + 4.0 * step * (na * b3 - nb * a3)]
    }
}

/// The count, the means of `y` and `x`, their sums of squares, and their sum of products.
struct Pairs;

impl Kind<6> for Pairs {
    fn of_row(y: f64, x: f64) -> [f64; 6] {
        [1.0, y, x, 0.0, 0.0, 0.0]
    }

    #[inline(always)]
    fn of_rows(ys: &[f64], xs: &[f64]) -> [f64; 6] {
        let ([n, mean_y, yy], [_, mean_x, xx]) = (Spread::of_rows(ys, ys), Spread::of_rows(xs, xs));
        [n, mean_y, mean_x, yy, xx, total(ys, xs, |y, x| (y - mean_y) * (x - mean_x))]
    }

    #[inline(always)]
    fn merged([na, ay, ax, ayy, axx, axy]: [f64; 6], [nb, by, bx, byy, bxx, bxy]: [f64; 6]) -> [f64; 6] {
        let [n, y, yy] = Spread::merged([na, ay, ayy], [nb, by, byy]);
        let [_, x, xx] = Spread::merged([na, ax, axx], [nb, bx, bxx]);
        [n, y, x, yy, xx, axy + bxy + na * (nb / n) * (by - ay) * (bx - ax)]
    }
}

struct Moments<K, const N: usize> {
    states: Vec<[f64; N]>,
    result: fn([f64; N]) -> Option<f64>,
    kind: PhantomData<K>,
}

impl<K: Kind<N>, const N: usize> Accumulator for Moments<K, N> {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        self.states.resize(groups.count, [0.0; N]);
        let (mut ys, nulls) = (args[0].floats(), valid_rows(args));
        let mut xs = args.get(1).map_or_else(|| ys.clone(), Column::floats);
        if groups.count > 1 || ys.len() < FEW_ROWS {
            let states = self.states.as_mut_slice();
            groups.for_each_valid(nulls.as_ref(), |id, row| {
                states[id] = K::merged(states[id], K::of_row(ys[row], xs[row]))
            });
            return Ok(());
        }
        if let Some(rows) = nulls.map(|nulls| simd::positions(nulls.inner())) {
            (ys, xs) = (simd::gather(&ys, &rows).into(), simd::gather(&xs, &rows).into());
        }
        if !ys.is_empty() {
            self.states[0] = K::merged(self.states[0], vectorised!(K::of_rows(&ys, &xs)));
        }
        Ok(())
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        self.states.resize(groups.count, [0.0; N]);
        let parts: [_; N] = std::array::from_fn(|part| state[part].floats());
        groups.for_each_valid(state[0].nulls().as_ref(), |id, row| {
            if parts[0][row] > 0.0 {
                self.states[id] = K::merged(self.states[id], std::array::from_fn(|part| parts[part][row]));
            }
        });
        Ok(())
    }

    fn state(mut self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        self.states.resize(count, [0.0; N]);
        Ok((0..N).map(|part| Column::from_floats(simd::map(&self.states, |state| state[part]), None)).collect())
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.states.resize(count, [0.0; N]);
        let results = self.states.iter().map(|&state| if state[0] > 0.0 { (self.result)(state) } else { None });
        Ok(Column::from_array(results.collect::<arrow::array::Float64Array>()))
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<[f64; N]>()
    }
}
