//! A scan's filters as steps, and the order to take them in.
//!
//! The best step to take next is the one with the least cost for each row that it rejects. Neither number is known
//! beforehand, so the splits pool what they measure.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use rddql_expr::{Batch, Column, ColumnStatistics, Expr, Field, KeyFilter, Predicate, Result, Value};

use super::{ScanRequest, prune};

/// A step goes first until it has seen this many rows, so that its measurements mean something.
const TRIAL_ROWS: u64 = 8192;
/// A key filter that passes more than this share of its rows costs more than the join would spend on the rest.
const WEAK_KEY_FILTER: f64 = 0.8;

pub(super) enum Test {
    Condition(Expr),
    Keys(Arc<KeyFilter>),
}

pub(super) struct Step {
    pub test: Test,
    /// What the test reads, as positions in the request's columns.
    pub columns: Vec<usize>,
    /// The steps before this position that are conditions must run first, because this one can fail.
    pub guards: usize,
    rows_in: AtomicU64,
    rows_out: AtomicU64,
    nanos: AtomicU64,
    was_weak: AtomicBool,
}

/// The steps for a request: its conditions in their order, with those on one column fused, then its key filters.
pub(super) fn plan(request: &ScanRequest) -> Vec<Step> {
    let position = |field: &Field| {
        request.columns.iter().position(|(column, _)| column == field).expect("a filter reads only requested columns")
    };
    let mut steps: Vec<Step> = Vec::new();
    let mut fusable: Vec<usize> = Vec::new();
    for condition in request.filters.iter().cloned().flat_map(Expr::into_conjuncts) {
        let columns: Vec<usize> = condition.columns().into_iter().map(position).collect();
        if condition.can_fail() || condition.is_volatile() {
            steps.push(Step::new(Test::Condition(condition), columns, steps.len()));
        } else if let Some(&twin) = fusable.iter().find(|&&step| steps[step].columns == columns)
            && let Test::Condition(earlier) = &mut steps[twin].test
        {
            *earlier = Expr::and([earlier.clone(), condition]);
        } else {
            fusable.push(steps.len());
            steps.push(Step::new(Test::Condition(condition), columns, 0));
        }
    }
    steps
        .extend(request.key_filters.iter().map(|(column, keys)| Step::new(Test::Keys(keys.clone()), vec![*column], 0)));
    steps
}

impl Step {
    fn new(test: Test, columns: Vec<usize>, guards: usize) -> Self {
        let zero = AtomicU64::default;
        Self { test, columns, guards, rows_in: zero(), rows_out: zero(), nanos: zero(), was_weak: false.into() }
    }

    /// Whether every row passes or none does, if the statistics of the step's columns tell.
    pub fn decide(&self, known: &[(&Field, ColumnStatistics)]) -> Option<bool> {
        match &self.test {
            Test::Condition(condition) => prune::decide(condition, known),
            Test::Keys(keys) => (!prune::may_hold_keys(keys, &known[0].1)).then_some(false),
        }
    }

    /// Whether no row passes in which the step's columns have these values. An error is left for a row to raise.
    pub fn rejects(&self, known: &[(&Field, &Value)]) -> Result<bool> {
        let columns = known.iter().map(|(field, value)| Column::constant(value, &field.ty, 1));
        let row = Batch::new(columns.collect::<Result<_>>()?, 1);
        Ok(match &self.test {
            Test::Condition(condition) if condition.is_volatile() => false,
            Test::Condition(condition) => {
                let input: Vec<Field> = known.iter().map(|(field, _)| (*field).clone()).collect();
                Predicate::new(condition, &input)?.test(&row).is_ok_and(|passed| !passed.value(0))
            }
            Test::Keys(keys) => !keys.test_column(&row.columns()[0]).value(0),
        })
    }

    pub fn record(&self, rows_in: usize, rows_out: usize, time: Duration) {
        self.rows_in.fetch_add(rows_in as u64, Relaxed);
        self.rows_out.fetch_add(rows_out as u64, Relaxed);
        self.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// The nanoseconds spent for each row rejected, if reading a row of its columns takes `read_cost`.
    pub fn rank(&self, read_cost: f64) -> f64 {
        let Some(passing) = self.passing() else { return 0.0 };
        let test_cost = self.nanos.load(Relaxed) as f64 / self.rows_in.load(Relaxed) as f64;
        (test_cost + read_cost) / (1.0 - passing).max(1e-3)
    }

    /// Whether it is a key filter that is not worth applying.
    pub fn is_weak(&self) -> bool {
        matches!(self.test, Test::Keys(_)) && self.passing().is_some_and(|passing| passing > WEAK_KEY_FILTER)
    }

    /// Notes that the step is being left out, and says whether that is the first time.
    pub fn switch_off(&self) -> bool {
        !self.was_weak.load(Relaxed) && !self.was_weak.swap(true, Relaxed)
    }

    fn passing(&self) -> Option<f64> {
        let rows = self.rows_in.load(Relaxed);
        (rows >= TRIAL_ROWS).then(|| self.rows_out.load(Relaxed) as f64 / rows as f64)
    }
}
