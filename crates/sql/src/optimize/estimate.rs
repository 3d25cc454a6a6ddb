//! Guesses at how many rows a plan gives, and how many distinct values its columns have.
//!
//! The usual assumptions apply: values are spread evenly, columns are independent, and of two join keys the one with
//! fewer values has only values of the other. A guess may choose a plan, never an answer.

use std::cell::LazyCell;
use std::rc::Rc;

use foldhash::HashMap;
use rddql_expr::{AggregateCall, ColumnId, ColumnStatistics, Expr, Field, Result, Type, Value};

use super::Context;
use super::join_order::cost;
use crate::plan::{Join, JoinKind, Plan, Scan};

/// No anti join is expected to keep less than this.
const LEAST_UNMATCHED: f64 = 0.1;

/// The chance that some partner passes the residual of a semi or anti join.
const ANY_PASSES: f64 = 0.8;

/// The elements of a list, and the rounds of a recursive query.
const REPEATS: f64 = 10.0;

/// The rows of one round of a recursive query.
const ROUND_ROWS: f64 = 100.0;

/// A key that spans less than this share of its partner's range refers to a special part of it.
const NARROW_RANGE: f64 = 0.25;

/// What is expected of a plan's output.
#[derive(Clone, Default)]
pub(super) struct Estimate {
    pub rows: f64,
    /// The part of the plan's cost that shrinks if a join's keys filter its scans.
    pub work: f64,
    columns: HashMap<ColumnId, Column>,
}

/// What is expected of one column.
#[derive(Clone)]
pub(super) struct Column {
    /// Asking a table for statistics may read from it, so that waits until someone needs them.
    profile: Rc<LazyCell<Profile, Box<dyn FnOnce() -> Profile>>>,
    /// The fraction of the profile's rows that are left.
    kept: f64,
    /// A bound on the distinct values, from the joins that the column has been a key of.
    most_distinct: f64,
    /// Whether a join's filter on this column would reach a scan.
    pub is_scanned: bool,
}

/// The values of a column where it comes from, narrowed by the conditions on the column itself.
#[derive(Clone, Copy)]
pub(super) struct Profile {
    pub rows: f64,
    pub distinct: f64,
    pub null_fraction: f64,
    /// The least and greatest value, as [`number`] gives them.
    pub range: Option<(f64, f64)>,
}

impl Profile {
    fn unknown(rows: f64, distinct: f64) -> Self {
        Self { rows, distinct: distinct.max(1.0), null_fraction: 0.05, range: None }
    }

    fn of_table(rows: f64, ty: &Type, statistics: &ColumnStatistics) -> Self {
        let range = statistics.min.as_ref().and_then(number).zip(statistics.max.as_ref().and_then(number));
        let integers = range.filter(|_| ty.range().is_some()).map(|(min, max)| max - min + 1.0);
        let distinct = statistics.distinct.map(|it| it as f64).or(integers).unwrap_or((rows / 10.0).max(100.0));
        let unknown = Self::unknown(rows, distinct.min(integers.unwrap_or(rows)).min(rows));
        Self { null_fraction: statistics.nulls.map_or(unknown.null_fraction, |it| it as f64 / rows), range, ..unknown }
    }
}

/// Where a value lies on the number line, if its type has one. Decimals, dates and times count in their smallest step.
pub(super) fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(value) => Some(*value as f64),
        Value::Float(value) => value.is_finite().then_some(*value),
        _ => None,
    }
}

impl Column {
    fn new(profile: impl FnOnce() -> Profile + 'static) -> Self {
        let profile = Rc::new(LazyCell::new(Box::new(profile) as Box<dyn FnOnce() -> Profile>));
        Self { profile, kept: 1.0, most_distinct: f64::INFINITY, is_scanned: false }
    }

    pub fn profile(&self) -> Profile {
        **self.profile
    }

    /// The profile of the part of the column that matters to a join with `other`. A calendar spans far more days than
    /// the facts that refer to it, and a filter on it mostly picks days that have some.
    pub fn profile_beside(&self, other: &Self) -> Profile {
        let (own, near) = (self.profile(), self.distinct_near(other));
        if near < own.distinct { Profile { distinct: self.distinct_among(1.0).max(near), ..own } } else { own }
    }

    /// If this is such a calendar, its values within the range of `other`. Otherwise all its values.
    pub fn distinct_near(&self, other: &Self) -> f64 {
        let (own, span) = (self.profile(), |(min, max): (f64, f64)| max - min + 1.0);
        let share = own.range.zip(other.profile().range).map(|(own, theirs)| span(theirs) / span(own));
        own.distinct * share.filter(|share| *share < NARROW_RANGE && own.distinct * 2.0 > own.rows).unwrap_or(1.0)
    }

    /// The distinct values that are left if only `fraction` of the rows, picked at random, are.
    pub fn distinct_among(&self, fraction: f64) -> f64 {
        let (Profile { rows, distinct, .. }, kept) = (self.profile(), (self.kept * fraction).min(1.0));
        let survivors = distinct * (1.0 - (1.0 - kept).powf((rows / distinct).max(1.0)));
        survivors.min(self.most_distinct).max(1.0)
    }
}

impl Estimate {
    fn of_rows(rows: f64) -> Self {
        Self { rows: rows.max(1.0), ..Self::default() }
    }

    /// The columns of all of `parts`, to judge conditions that span them.
    pub fn combined<'a>(parts: impl IntoIterator<Item = &'a Estimate>) -> Self {
        Self { columns: parts.into_iter().flat_map(|part| part.columns.clone()).collect(), ..Self::of_rows(f64::MAX) }
    }

    pub fn column(&self, expr: &Expr) -> Column {
        let rows = self.rows;
        match expr.without_widening() {
            Expr::Column(field) if let Some(column) = self.columns.get(&field.id) => column.clone(),
            Expr::Column(_) => Column::new(move || Profile::unknown(rows, rows)),
            computed => {
                // Casts and arithmetic mostly keep values apart. Other functions mostly sort them into classes.
                let keeps_apart = matches!(computed, Expr::Cast { .. })
                    || matches!(computed, Expr::Call(call) if call.function.is_operator());
                let sources: Vec<_> =
                    computed.columns().iter().filter_map(|it| self.columns.get(&it.id).cloned()).collect();
                Column::new(move || {
                    let combinations = sources.iter().map(|it| it.distinct_among(1.0)).product::<f64>().min(rows);
                    Profile::unknown(rows, if keeps_apart { combinations } else { combinations.sqrt() })
                })
            }
        }
    }

    pub fn distinct(&self, expr: &Expr) -> f64 {
        self.column(expr).distinct_among(1.0).min(self.rows)
    }

    /// The number of groups that these keys make.
    pub fn groups<'a>(&self, keys: impl IntoIterator<Item = &'a Expr>) -> f64 {
        keys.into_iter()
            .fold(1.0, |groups, key| if groups < self.rows { groups * self.distinct(key) } else { groups })
            .min(self.rows)
    }

    /// Notes that a condition on `field` leaves only the values that `profile` describes.
    pub fn narrow(&mut self, field: &Field, profile: Profile, selectivity: f64) {
        if let Some(column) = self.columns.get_mut(&field.id) {
            // The caller thins every column by `selectivity`, which this profile already reflects.
            let Column { profile, .. } = Column::new(move || profile);
            *column = Column { profile, kept: column.kept / selectivity, ..*column };
        }
    }

    /// Keeps `fraction` of the rows. Above one, rows are repeated.
    pub fn thin(&mut self, fraction: f64) {
        self.rows = (self.rows * fraction).max(1.0);
        self.columns.values_mut().for_each(|column| column.kept *= fraction.min(1.0));
    }

    fn repeated(mut self, times: f64) -> Self {
        self.thin(times);
        self
    }

    /// The same rows, out of the reach of any join's filter.
    fn sealed(mut self) -> Self {
        self.columns.values_mut().for_each(|column| column.is_scanned = false);
        Self { work: 0.0, ..self }
    }

    fn projected(&self, columns: &[(Field, Expr)]) -> Self {
        Self { columns: columns.iter().map(|(field, expr)| (field.id, self.column(expr))).collect(), ..*self }
    }

    /// What an aggregate gives for `groups` groups of these rows.
    fn aggregated(&self, call: &AggregateCall, groups: f64) -> Column {
        let size = self.rows / groups;
        let argument = call.args.first().filter(|arg| arg.ty().is_held_like(&call.ty)).map(|arg| self.column(arg));
        let function = call.function;
        Column::new(move || {
            let range = argument.and_then(|argument| argument.profile().range);
            let range = match function.merged_by {
                _ if function.counts => Some((1.0, 2.0 * size)),
                Some(_) if function.ignores_duplicates => range,
                Some(merger) if merger == function.name => range.map(|(min, max)| (min * size, max * size)),
                _ => None,
            };
            Profile { range, ..Profile::unknown(groups, if function.counts { groups.min(2.0 * size) } else { groups }) }
        })
    }
}

/// How many distinct values there are of several keys together, between two inputs.
///
/// The product of each key's values would do for independent keys. But keys that are joined together mostly identify
/// the rows of one of the tables, which then bound the combinations.
pub(super) fn key_combinations(pairs: &[(Profile, Profile)]) -> f64 {
    let each = || pairs.iter().map(|(left, right)| left.distinct.max(right.distinct));
    let rows = |side: fn(&(Profile, Profile)) -> f64| pairs.iter().map(side).fold(1.0, f64::max);
    let smaller_table = rows(|pair| pair.0.rows).min(rows(|pair| pair.1.rows));
    each().product::<f64>().min(each().fold(smaller_table, f64::max))
}

pub(super) struct Estimator<'a> {
    context: &'a Context<'a>,
    shared: HashMap<u32, Estimate>,
}

impl<'a> Estimator<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, shared: HashMap::default() }
    }

    pub fn estimate(&mut self, plan: &Plan) -> Result<Estimate> {
        Ok(match plan {
            Plan::Scan(scan) => self.scan(scan)?,
            Plan::Values { rows, .. } => Estimate::of_rows(rows.len() as f64),
            Plan::Filter { input, predicate } => self.estimate(input)?.filtered(std::slice::from_ref(predicate)),
            Plan::Project { input, columns } => self.estimate(input)?.projected(columns),
            Plan::Aggregate { input, keys, aggregates } => {
                let input = self.estimate(input)?;
                let rows = input.groups(keys.iter().map(|(_, key)| key));
                let per_row = cost::aggregating(keys.iter().map(|(field, _)| &field.ty), rows);
                let mut output = Estimate { rows, work: input.work + input.rows * per_row, ..input.projected(keys) };
                output.columns.extend(aggregates.iter().map(|(field, call)| (field.id, input.aggregated(call, rows))));
                output
            }
            Plan::Join(join) => joined(join, &self.estimate(&join.left)?, &self.estimate(&join.right)?),
            Plan::Sort { input, .. } | Plan::Limit { input, count: None, .. } => self.estimate(input)?.sealed(),
            Plan::Limit { input, count: Some(count), .. } | Plan::TopK { input, count, .. } => {
                let mut input = self.estimate(input)?.sealed();
                input.thin((*count as f64 / input.rows).min(1.0));
                input
            }
            Plan::Union { inputs, fields } => self.union(inputs, fields)?,
            Plan::Window { input, .. } => self.estimate(input)?.sealed(),
            Plan::Expand { input, fields, projections } => {
                let first = fields.iter().cloned().zip(projections[0].iter().cloned()).collect::<Vec<_>>();
                self.estimate(input)?.projected(&first).sealed().repeated(projections.len() as f64)
            }
            Plan::Unnest { input, .. } => self.estimate(input)?.repeated(REPEATS),
            Plan::Series { rows, .. } => Estimate::of_rows(*rows as f64),
            Plan::Recursive { anchor, .. } => Estimate::of_rows(self.estimate(anchor)?.rows * REPEATS),
            Plan::WorkingTable { .. } => Estimate::of_rows(ROUND_ROWS),
            Plan::Shared { id, input, columns } => {
                if !self.shared.contains_key(id) {
                    let estimate = self.estimate(input)?.sealed();
                    self.shared.insert(*id, estimate);
                }
                let columns: Vec<_> =
                    columns.iter().map(|(own, source)| (own.clone(), source.clone().into())).collect();
                self.shared[id].projected(&columns)
            }
        })
    }

    fn scan(&self, scan: &Scan) -> Result<Estimate> {
        let table = self.context.table(scan)?;
        let mut estimate = Estimate::of_rows(table.rows() as f64);
        for (field, position) in &scan.columns {
            let (table, ty, position, rows) = (table.clone(), field.ty.clone(), *position, estimate.rows);
            let column = Column::new(move || Profile::of_table(rows, &ty, &table.statistics(position)));
            estimate.columns.insert(field.id, Column { is_scanned: true, ..column });
        }
        let estimate = estimate.filtered(&scan.filters);
        Ok(Estimate { work: estimate.rows * cost::width(scan.columns.iter().map(|(field, _)| &field.ty)), ..estimate })
    }

    /// Each column is taken to be like that of the largest input.
    fn union(&mut self, inputs: &[Plan], fields: &[Field]) -> Result<Estimate> {
        let (mut total, mut largest) = (Estimate::default(), 0.0);
        for input in inputs {
            let part = self.estimate(input)?;
            (total.rows, total.work) = (total.rows + part.rows, total.work + part.work);
            if part.rows > largest {
                largest = part.rows;
                let columns =
                    fields.iter().zip(input.fields()).map(|(field, own)| (field.id, part.column(&own.into())));
                total.columns = columns.collect();
            }
        }
        Ok(total)
    }
}

/// What is expected of `join`, given its inputs.
pub(super) fn joined(join: &Join, left: &Estimate, right: &Estimate) -> Estimate {
    let columns = join.keys.iter().map(|key| (left.column(&key.left), right.column(&key.right)));
    let profiles = columns.map(|(left, right)| (left.profile_beside(&right), right.profile_beside(&left)));
    let combinations = key_combinations(&profiles.collect::<Vec<_>>());
    let passing =
        join.residual.as_ref().map_or(1.0, |residual| Estimate::combined([left, right]).selectivity(residual));
    let pairs = left.rows * right.rows / combinations * passing;
    let has_key = right.groups(join.keys.iter().map(|key| &key.right)) / combinations;
    let matched = has_key.min(1.0) * if join.residual.is_some() { ANY_PASSES } else { 1.0 };
    let rows = match join.kind {
        JoinKind::Inner => pairs,
        JoinKind::Left => pairs.max(left.rows),
        JoinKind::Right => pairs.max(right.rows),
        JoinKind::Full => pairs.max(left.rows).max(right.rows),
        JoinKind::Semi => left.rows * matched,
        JoinKind::Anti => left.rows * (1.0 - matched).max(LEAST_UNMATCHED),
        JoinKind::Mark(_) | JoinKind::Single | JoinKind::AsOf { .. } => left.rows,
    };
    let thinned = [left, right].map(|side| {
        let mut side = side.clone();
        side.thin(rows / side.rows);
        side
    });
    let work = left.work + right.work + left.rows + right.rows;
    let mut output = Estimate { rows: rows.clamp(1.0, f64::MAX.sqrt()), work, ..Estimate::combined(&thinned) };
    for key in join.keys.iter().filter(|_| matches!(join.kind, JoinKind::Inner | JoinKind::Semi)) {
        let common = left.distinct(&key.left).min(right.distinct(&key.right));
        for field in [&key.left, &key.right].into_iter().filter_map(Expr::as_column) {
            output.columns.entry(field.id).and_modify(|column| column.most_distinct = common);
        }
    }
    output
}
