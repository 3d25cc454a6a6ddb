//! Estimates how many distinct values a column has from how many its first rows have.

use itertools::Itertools;
use rddql_expr::Column;

/// The first rows of a table.
pub(crate) struct Sample {
    pub rows: f64,
    pub distinct: f64,
    /// Whether equal values lie together.
    pub is_in_runs: bool,
}

impl Sample {
    pub fn of_values(column: &Column) -> Option<Self> {
        let values = column.values().ok().filter(|values| !values.is_empty())?;
        let (distinct, runs) = (values.iter().unique().count(), values.iter().dedup().count());
        Some(Self { rows: values.len() as f64, distinct: distinct as f64, is_in_runs: distinct == runs && runs > 1 })
    }

    /// The distinct values in a table of so many rows.
    pub fn among(&self, rows: u64) -> f64 {
        if self.is_in_runs { self.distinct * rows as f64 / self.rows } else { self.if_scattered(rows as f64) }
    }

    /// The distinct values in `rows` rows, if each is drawn at random from the same values as the sample's.
    fn if_scattered(&self, rows: f64) -> f64 {
        let seen = |values: f64, draws: f64| -values * (-draws / values).exp_m1();
        let (mut few, mut many) = (self.distinct, rows.max(self.distinct));
        for _ in 0..32 {
            let middle = (few * many).sqrt();
            *if seen(middle, self.rows) < self.distinct { &mut few } else { &mut many } = middle;
        }
        many
    }
}
