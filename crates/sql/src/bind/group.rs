//! `GROUP BY`, with grouping sets, and the aggregate calls that go with it.

use itertools::Itertools;
use rddql_expr::{AggregateCall, Comparison, Error, Expr, Field, Result, Type};
use sqlparser::ast;

use super::function::Call;
use super::scope::{Frame, Stage};
use super::select::Item;
use super::{Binder, refuse};
use crate::plan::{JoinKind, Plan};
use crate::scalar::{Columns, ExprExt, Substitution, unchanged};

/// The most grouping sets of one query. Every row is aggregated once for each.
const MAX_SETS: usize = 4096;

/// The positions of some keys of a [`Grouping`].
type Set = Vec<usize>;

/// A bound `GROUP BY`. Without grouping sets, it has one set of all its keys.
pub(super) struct Grouping {
    pub keys: Vec<Expr>,
    sets: Vec<Set>,
}

impl Grouping {
    /// All rows as one group.
    pub fn total() -> Self {
        Self { keys: Vec::new(), sets: vec![Set::new()] }
    }

    fn position(&mut self, key: Expr) -> usize {
        self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    /// `GROUPING(args)`: a bit for each argument, set where the row's set leaves it out.
    fn omitted(&self, args: &[Expr], set: &Field) -> Result<Expr> {
        let keys = args.iter().map(|arg| self.keys.iter().position(|key| key == arg)).collect::<Option<Vec<_>>>();
        let keys = keys.ok_or_else(|| Error::invalid("the arguments of GROUPING must be keys of GROUP BY"))?;
        let bits = |set: &Set| Expr::bigint(keys.iter().fold(0, |bits, key| bits << 1 | i64::from(!set.contains(key))));
        let is = |number| Expr::from(set.clone()).compared(Comparison::Eq, Expr::bigint(number));
        let branches = self.sets.iter().zip(0..).skip(1).map(|(set, number)| (is(number), bits(set))).collect_vec();
        Ok(if branches.is_empty() { bits(&self.sets[0]) } else { Expr::Case(branches, Box::new(bits(&self.sets[0]))) })
    }
}

impl Binder<'_> {
    pub(super) fn group_by(&mut self, group_by: &ast::GroupByExpr, items: &mut [Item]) -> Result<Option<Grouping>> {
        let (ast::GroupByExpr::All(modifiers) | ast::GroupByExpr::Expressions(_, modifiers)) = group_by;
        refuse([(!modifiers.is_empty(), "GROUP BY with a modifier")])?;
        let mut grouping = Grouping::total();
        let ast::GroupByExpr::Expressions(exprs, _) = group_by else {
            let frame = self.frame();
            let is_key = |expr: &&Expr| !expr.columns().is_empty() && !frame.reads_groups(expr);
            let keys = items.iter().map(|item| &item.expr).filter(is_key);
            grouping.sets[0] = keys.map(|key| grouping.position(key.clone())).collect();
            return Ok((!grouping.keys.is_empty()).then_some(grouping));
        };
        for expr in exprs {
            let sets = self.sets(expr, items, &mut grouping)?;
            check_sets(sets.len() * grouping.sets.len()).map_err(|error| error.at(self.span(expr)))?;
            grouping.sets = grouping.sets.iter().cartesian_product(&sets).map(|(a, b)| [&a[..], b].concat()).collect();
        }
        Ok((!exprs.is_empty()).then_some(grouping))
    }

    /// The sets that one item of `GROUP BY` or of `GROUPING SETS` stands for.
    fn sets(&mut self, expr: &ast::Expr, items: &mut [Item], grouping: &mut Grouping) -> Result<Vec<Set>> {
        let (is_cube, units) = match expr {
            ast::Expr::GroupingSets(members) => {
                let mut sets = Vec::new();
                for member in members {
                    match member.as_slice() {
                        [only] => sets.extend(self.sets(only, items, grouping)?),
                        keys => sets.push(self.set(keys, items, grouping)?),
                    }
                    check_sets(sets.len())?;
                }
                return Ok(sets);
            }
            ast::Expr::Cube(units) => (true, units.iter().map(Vec::as_slice).collect_vec()),
            ast::Expr::Rollup(units) => (false, units.iter().map(Vec::as_slice).collect()),
            // Within GROUPING SETS, the parser takes these for functions.
            ast::Expr::Function(function)
                if let Ok(Call { name, args, .. }) = Call::new(function)
                    && ["cube", "rollup"].contains(&name.as_str()) =>
            {
                (name == "cube", args.into_iter().map(std::slice::from_ref).collect())
            }
            key => return Ok(vec![self.set(std::slice::from_ref(key), items, grouping)?]),
        };
        check_sets(if is_cube { 2usize.saturating_pow(units.len() as u32) } else { units.len() + 1 })?;
        let units: Vec<Set> = units.into_iter().map(|unit| self.set(unit, items, grouping)).collect::<Result<_>>()?;
        Ok(match is_cube {
            true => units.into_iter().powerset().map(|chosen| chosen.concat()).collect(),
            false => (0..=units.len()).rev().map(|length| units[..length].concat()).collect(),
        })
    }

    /// A key is a column of the input, else the name or position of an item, else an expression.
    fn set(&mut self, keys: &[ast::Expr], items: &mut [Item], grouping: &mut Grouping) -> Result<Set> {
        let mut set = Set::new();
        for key in keys {
            let item = match key {
                ast::Expr::Identifier(name) if !matches!(self.frame().scope.find(None, name), Ok(None)) => None,
                _ => self.item_named_by(key, items)?,
            };
            match (item.map(|at| &mut items[at].expr), key) {
                (Some(item), _) if self.frame().reads_groups(item) => {
                    self.check_allowed(item).map_err(|error| error.at(self.span(key)))?;
                }
                (Some(item), _) => {
                    // A set may make this constant NULL, but no other that happens to be equal.
                    if item.as_literal().is_some() {
                        *item = Expr::Coalesce(vec![item.take()]);
                    }
                    set.push(grouping.position(item.clone()));
                }
                (None, ast::Expr::Tuple(parts)) => set.extend(self.set(parts, items, grouping)?),
                (None, _) => set.extend(self.expanded(key, Self::expr)?.into_iter().map(|it| grouping.position(it.1))),
            }
        }
        Ok(set)
    }

    /// Binds a call of an aggregate function, for a grouping or a window.
    pub(super) fn aggregate_call(&mut self, call: &Call) -> Result<AggregateCall> {
        let args = self.exprs(call.args.iter().copied())?;
        let mut bound = match <[_; 1]>::try_from(self.sort_keys(call.within_group)?) {
            Ok([key]) => AggregateCall::within_group(&call.name, args, key)?,
            Err(keys) if keys.is_empty() => {
                let bound = match self.catalog.function(&call.name) {
                    Some(function) => function.aggregate_call(args)?,
                    None => AggregateCall::new(&call.name, args)?,
                };
                bound.ordered_by(self.sort_keys(call.order)?)
            }
            Err(_) => return Err(Error::invalid("WITHIN GROUP takes one key")),
        };
        bound.filter = call.filter.map(|filter| self.condition(filter)).transpose()?;
        bound.distinct = call.distinct && !bound.function.ignores_duplicates;
        Ok(bound)
    }

    /// Notes a call for the grouping of its query, and returns the column that stands for it. By the standard, that
    /// is an enclosing query if the call reads only the columns of enclosing queries.
    pub(super) fn aggregate(&mut self, call: &Call, name: String) -> Result<Expr> {
        let call = self.before(Stage::Aggregate, "another aggregate", |binder| binder.aggregate_call(call))?;
        self.check_outside_lambda(call.exprs().flat_map(Expr::columns))?;
        let innermost = self.frames.len() - 1;
        let level = |read| self.frames[..innermost].iter().rposition(|it| it.scope.has(read)).unwrap_or(innermost);
        let owner = call.exprs().flat_map(Expr::columns).map(level).max().unwrap_or(innermost);
        let (field, frame) = (self.ids.field(name, call.ty.clone()), &mut self.frames[owner]);
        frame.check_admits(Stage::Aggregate)?;
        Ok(frame.note_aggregate(field, call).into())
    }

    /// `GROUPING(a, b)`.
    pub(super) fn grouping_call(&mut self, call: &Call) -> Result<Expr> {
        self.frame().check_admits(Stage::Aggregate)?;
        if !(1..64).contains(&call.args.len()) {
            return Err(Error::invalid("GROUPING takes 1 to 63 arguments"));
        }
        let args = self.before(Stage::Aggregate, "GROUPING", |binder| binder.exprs(call.args.iter().copied()))?;
        if let Some((same, _)) = self.frame().groupings.iter().find(|(_, other)| *other == args) {
            return Ok(same.clone().into());
        }
        let field = self.ids.field("grouping", Type::Int64);
        self.frame().groupings.push((field.clone(), args));
        Ok(field.into())
    }

    /// Aggregates `plan`, and rewrites `results` to read the groups instead of the rows.
    pub(super) fn group(
        &mut self,
        plan: Plan,
        grouping: &Grouping,
        key_names: Vec<String>,
        results: Vec<&mut Expr>,
        frame: Frame,
    ) -> Result<Plan> {
        let rows = plan.columns();
        // A key that is a column keeps its field, unless some set makes it NULL.
        let key = |(key, name): (&Expr, String)| match key.as_column() {
            Some(field) if rows.has(field) && grouping.sets.len() == 1 => (field.clone(), key.clone()),
            _ => (self.ids.field(name, key.ty()), key.clone()),
        };
        let mut keys = grouping.keys.iter().zip(key_names).map(key).collect_vec();
        for result in results {
            if let Some(field) = self.read_groups(result, &keys, &rows) {
                let span = frame.mentions.iter().find(|(mentioned, _)| *mentioned == field).and_then(|(_, span)| *span);
                let error = Error::invalid(format_args!("the column \"{field}\" is neither grouped nor aggregated"));
                let hint = "add it to GROUP BY, or use an aggregate such as min".to_string();
                return Err(error.with_hint(hint).at(span));
            }
        }
        let mut aggregates = frame.aggregates;
        let arguments = aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut());
        let plan = self.join_subqueries(plan, keys.iter_mut().map(|(_, key)| key).chain(arguments).collect())?;
        let set = self.ids.field("grouping_set", Type::Int64);
        let plan = match grouping.sets.as_slice() {
            [_] => plan.aggregate(keys, aggregates),
            sets => self.group_by_sets(plan, keys, sets, &set, aggregates)?,
        };
        let omitted = frame.groupings.into_iter().map(|(field, args)| Ok((field, grouping.omitted(&args, &set)?)));
        Ok(plan.extend(omitted.collect::<Result<Vec<_>>>()?))
    }

    /// Each row once for each set, with the set's number and NULL for the keys that it leaves out, grouped by all.
    fn group_by_sets(
        &self,
        plan: Plan,
        keys: Vec<(Field, Expr)>,
        sets: &[Set],
        set: &Field,
        mut aggregates: Vec<(Field, AggregateCall)>,
    ) -> Result<Plan> {
        let (mut keys, values): (Vec<_>, Vec<_>) = keys.into_iter().map(|(key, it)| (key, self.ids.column(it))).unzip();
        let rows = plan.columns();
        let read = aggregates.iter().flat_map(|(_, call)| call.exprs()).flat_map(Expr::columns);
        let read = read.filter(|field| rows.has(field)).unique().cloned().collect_vec();
        let projection = |(set, number): (&Set, i64)| {
            let key = |(at, (value, _)): (usize, &(Field, _))| match set.contains(&at) {
                true => value.clone().into(),
                false => Expr::null(value.ty.clone()),
            };
            let keys = values.iter().enumerate().map(key).chain([Expr::bigint(number)]);
            keys.chain(read.iter().cloned().map(Expr::from)).collect()
        };
        let projections = sets.iter().zip(0..).map(projection).collect();
        let (number, total) = (self.ids.like(set), self.ids.like(set));
        keys.push(number.clone());
        let input = Box::new(plan.extend(values));
        let expanded = Plan::Expand { input, fields: [keys.clone(), read].concat(), projections };

        // A set with no keys has a row even for no input, which a full join with those sets' numbers provides.
        let totals = sets.iter().positions(Set::is_empty).map(|at| vec![Expr::bigint(at as i64)]).collect_vec();
        if totals.is_empty() {
            return Ok(expanded
                .aggregate(unchanged(keys).collect(), aggregates)
                .extend([(set.clone(), number.into())]));
        }
        let counts = self.ids.zero_for_missing_counts(&mut aggregates);
        let (is_same, either) = (
            Expr::from(number.clone()).compared(Comparison::Eq, total.clone().into()),
            Expr::Coalesce(vec![number.into(), total.clone().into()]),
        );
        let groups = expanded.aggregate(unchanged(keys).collect(), aggregates);
        let joined = groups.join(JoinKind::Full, Plan::Values { fields: vec![total], rows: totals }, vec![is_same]);
        Ok(joined.extend(counts.into_iter().chain([(set.clone(), either)])))
    }

    /// Replaces each grouping key in `expr` by its field. Returns a column of `rows` that is still read, if any is.
    fn read_groups(&mut self, expr: &mut Expr, keys: &[(Field, Expr)], rows: &Columns) -> Option<Field> {
        if let Some((field, _)) = keys.iter().find(|(_, key)| key == expr && key.as_literal().is_none()) {
            *expr = field.clone().into();
            return None;
        }
        let Expr::Column(field) = expr else {
            return expr.children_mut().into_iter().find_map(|operand| self.read_groups(operand, keys, rows));
        };
        let Some(mut subquery) = self.subqueries.get(&field.id).cloned() else {
            return rows.has(field).then(|| field.clone());
        };
        let grouped = keys.iter().filter_map(|(field, key)| Some((key.as_column()?.clone(), field.clone())));
        let grouped: Substitution = grouped.collect();
        let ungrouped = subquery.plan.outer_fields().into_iter().find(|it| rows.has(it) && grouped.get(it).is_none());
        let ungrouped =
            ungrouped.or_else(|| subquery.operands.iter_mut().find_map(|it| self.read_groups(it, keys, rows)));
        subquery.plan.substitute(&grouped);
        // An alias may have put the same subquery below the grouping too, where it must stay as it is.
        *field = self.ids.like(field);
        self.subqueries.insert(field.id, subquery);
        ungrouped
    }
}

fn check_sets(count: usize) -> Result<()> {
    if count > MAX_SETS {
        return Err(Error::invalid(format_args!("the query has more than {MAX_SETS} grouping sets")));
    }
    Ok(())
}
