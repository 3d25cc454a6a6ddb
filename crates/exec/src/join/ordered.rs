//! Range, inequality and ASOF joins: each group is sorted, so that a row finds its partners without trying the rest.
//!
//! The inequalities on one value of the grouped side become binary searches. One on a second value, such as the other
//! end of an interval, skips rows by a tree of maxima. The residual is still tested, so these only narrow the search.
//! If a value cannot be computed for every row, the search stays wide, and only a pair that reaches it fails.

use rddql_expr::{Batch, Column, Comparison, Evaluator, Expr, Field, Result, simd};

use super::index::{END, Pairs};
use crate::sort::{Direction, KeyColumn, Values, arrange};

/// If no group is larger than this, trying each of its rows costs less than sorting them.
const MOST_UNSORTED_ROWS: u32 = 8;

/// `grouped op streamed`, where `op` is one of `<`, `<=`, `>` and `>=`.
#[derive(Clone)]
pub struct Inequality {
    pub grouped: Expr,
    pub op: Comparison,
    pub streamed: Expr,
    pub direction: Direction,
}

impl Inequality {
    /// Whether the grouped value must be the greater.
    fn is_lower_bound(&self) -> bool {
        matches!(self.op, Comparison::Gt | Comparison::GtEq)
    }

    /// Makes any inequality "at least", by inverting the ranks of one that is "at most".
    fn flip(&self) -> i64 {
        -i64::from(!self.is_lower_bound())
    }
}

pub struct Inequalities {
    /// One or more on the value that groups are sorted by.
    pub sorted: Vec<Inequality>,
    /// One on another value, whose ranks fit a word.
    pub second: Option<Inequality>,
    /// The columns that each side's expressions read.
    pub grouped_fields: Vec<Field>,
    pub streamed_fields: Vec<Field>,
    /// Whether a row's only partner is the nearest one that the first inequality allows.
    pub only_nearest: bool,
}

/// The grouped rows by group, then by the sorted value.
pub struct Ordered {
    rows: Vec<u32>,
    values: KeyColumn,
    /// For the first row of each group, its places in the order, less those whose value is NULL.
    spans: Vec<(u32, u32)>,
    /// A binary tree of maxima over the second value, with the root at 1. Empty if there is none.
    maxima: Vec<i64>,
}

/// For each row of a streamed batch, where its partners end in the order, and the least second value that they have.
pub struct Spans {
    ends: Vec<u32>,
    least: Vec<i64>,
}

fn narrow_values(column: &Column, inequality: &Inequality) -> Result<Vec<i64>> {
    let Values::Narrow(values) = KeyColumn::new(column, inequality.direction)?.values else { return Ok(Vec::new()) };
    Ok(simd::map(&values, |value| value ^ inequality.flip()))
}

fn has_large_group(firsts: &[u32]) -> bool {
    let mut sizes = vec![0; firsts.len()];
    firsts.iter().any(|&first| {
        sizes[first as usize] += 1;
        sizes[first as usize] > MOST_UNSORTED_ROWS
    })
}

impl Ordered {
    /// `firsts` has the first row of each row's group.
    pub fn new(inequalities: &Inequalities, columns: &Batch, firsts: Vec<u32>) -> Result<Option<Self>> {
        if !inequalities.only_nearest && !has_large_group(&firsts) {
            return Ok(None);
        }
        let (first, second) = (&inequalities.sorted[0], inequalities.second.as_ref());
        let exprs = [first].into_iter().chain(second).map(|inequality| &inequality.grouped);
        let Ok(computed) = Evaluator::new(exprs, &inequalities.grouped_fields)?.evaluate(columns) else {
            return Ok(None);
        };
        let group = Column::from_ints(simd::map(&firsts, i64::from), None);
        let keys = [
            KeyColumn::new(&group, Direction::ascending(&rddql_expr::Type::Int64))?,
            KeyColumn::new(&computed.columns()[0], first.direction)?,
        ];
        let mut rows = arrange(&keys, columns.len(), usize::MAX);
        rows.retain(|&row| !keys[1].is_null(row as usize));
        let (mut spans, mut start) = (vec![(0, 0); columns.len()], 0);
        for group in rows.chunk_by(|&a, &b| firsts[a as usize] == firsts[b as usize]) {
            spans[firsts[group[0] as usize] as usize] = (start, start + group.len() as u32);
            start += group.len() as u32;
        }
        let sorted = computed.take(&rows.clone().into());
        let mut maxima = Vec::new();
        if let Some(second) = second {
            let leaves = rows.len().next_power_of_two();
            maxima = [vec![i64::MIN; leaves], narrow_values(&sorted.columns()[1], second)?].concat();
            maxima.resize(2 * leaves, i64::MIN);
            (1..leaves).rev().for_each(|node| maxima[node] = maxima[2 * node].max(maxima[2 * node + 1]));
        }
        Ok(Some(Self { rows, values: KeyColumn::new(&sorted.columns()[0], first.direction)?, spans, maxima }))
    }

    /// The row at a place, and the next place that may hold a partner for the streamed `row`.
    #[inline]
    pub fn step(&self, place: u32, spans: &Spans, row: usize) -> (u32, u32) {
        (self.rows[place as usize], self.seek(place + 1, spans, row))
    }

    /// The first place from `from` on that may hold a partner for the streamed `row`, or [`END`].
    #[inline]
    fn seek(&self, from: u32, spans: &Spans, row: usize) -> u32 {
        let (end, leaves) = (spans.ends[row], self.maxima.len() / 2);
        let Some(&least) = spans.least.get(row).filter(|_| from < end) else {
            return if from < end { from } else { END };
        };
        let mut node = leaves + from as usize;
        while self.maxima[node] < least {
            // Up to the nearest subtree on the right.
            node = (node + 1) >> (node + 1).trailing_zeros();
            if node == 1 {
                return END;
            }
        }
        while node < leaves {
            node = 2 * node + usize::from(self.maxima[2 * node] < least);
        }
        Some((node - leaves) as u32).filter(|place| *place < end).unwrap_or(END)
    }

    pub fn bytes(&self) -> usize {
        20 * self.rows.len() + 8 * self.maxima.len()
    }
}

/// One task's means to search an [`Ordered`].
pub struct Searcher {
    sorted: Vec<Inequality>,
    second: Option<Inequality>,
    only_nearest: bool,
    evaluator: Evaluator,
}

impl Searcher {
    pub fn new(Inequalities { sorted, second, streamed_fields, only_nearest, .. }: &Inequalities) -> Result<Self> {
        let evaluator =
            Evaluator::new(sorted.iter().chain(second).map(|inequality| &inequality.streamed), streamed_fields)?;
        Ok(Self { sorted: sorted.clone(), second: second.clone(), only_nearest: *only_nearest, evaluator })
    }

    /// Turns the first row of each chain into its first place in the order; or for an ASOF join into its one partner.
    pub fn narrow(&mut self, ordered: &Ordered, columns: &Batch, chains: &mut Pairs) -> Result<Option<Spans>> {
        let Ok(computed) = self.evaluator.evaluate(columns) else { return Ok(None) };
        let key = |(inequality, column): (&Inequality, _)| KeyColumn::new(column, inequality.direction);
        let bounds = self.sorted.iter().zip(computed.columns()).map(key).collect::<Result<Vec<_>>>()?;
        let least = self.second.as_ref().map(|second| narrow_values(&computed.columns()[self.sorted.len()], second));
        let mut spans = Spans { ends: vec![0; columns.len()], least: least.transpose()?.unwrap_or_default() };
        let mut narrowed = Pairs::default();
        for (&row, &first) in chains.streamed.iter().zip(&chains.grouped) {
            let (start, end) = ordered.spans[first as usize];
            let mut places = start as usize..end as usize;
            for (inequality, bound) in self.sorted.iter().zip(&bounds) {
                let or_level = matches!(inequality.op, Comparison::GtEq | Comparison::Lt);
                match ordered.values.search(places.clone(), bound, row as usize, or_level) {
                    _ if bound.is_null(row as usize) => places.end = places.start,
                    place if inequality.is_lower_bound() => places.start = place,
                    place => places.end = place,
                }
            }
            spans.ends[row as usize] = places.end as u32;
            let found = match self.only_nearest {
                true if self.sorted[0].is_lower_bound() => places.next().map_or(END, |place| ordered.rows[place]),
                true => places.next_back().map_or(END, |place| ordered.rows[place]),
                false => ordered.seek(places.start as u32, &spans, row as usize),
            };
            if found != END {
                narrowed.streamed.push(row);
                narrowed.grouped.push(found);
            }
        }
        *chains = narrowed;
        Ok(Some(spans))
    }
}
