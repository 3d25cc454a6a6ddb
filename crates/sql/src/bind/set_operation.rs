//! `UNION`, `INTERSECT` and `EXCEPT`.

use itertools::Itertools;
use rddql_expr::{AggregateCall, Comparison, Error, Expr, Field, Result, Type, common_type};
use sqlparser::ast::{self, SetOperator, SetQuantifier};

use super::{Binder, Query, check_depth, refuse, same_name};
use crate::plan::Plan;
use crate::scalar::{ExprExt, unchanged};

/// One input of a union.
pub(super) struct Arm {
    plan: Plan,
    /// What it gives for the union's columns. Any further ones are NULL.
    columns: Vec<Expr>,
}

impl From<Plan> for Arm {
    /// A text literal stays one, so that it converts to the type of the other arms.
    fn from(plan: Plan) -> Self {
        let column = |(field, it): &(Field, Expr)| if it.is_text_literal() { it.clone() } else { field.clone().into() };
        let columns = match &plan {
            Plan::Project { columns, .. } => columns.iter().map(column).collect(),
            other => other.fields().into_iter().map(Expr::from).collect(),
        };
        Self { plan, columns }
    }
}

impl Binder<'_> {
    /// A chain of set operations, from left to right. A run of unions becomes one node, however long it is.
    pub(super) fn set_operations(&mut self, mut body: &ast::SetExpr) -> Result<Query> {
        let mut steps = Vec::new();
        while let ast::SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            steps.push((op, set_quantifier, &**right));
            body = left;
        }
        let Query { plan, mut names } = self.set_expr(body)?;
        let (mut arms, mut is_distinct) = (vec![Arm::from(plan)], false);
        for (op, quantifier, right) in steps.into_iter().rev() {
            use SetQuantifier as Q;
            let (is_union, keeps_duplicates) = (*op == SetOperator::Union, matches!(quantifier, Q::All | Q::AllByName));
            if !is_union || (is_distinct && keeps_duplicates) {
                arms = vec![self.union(arms, is_distinct)?.into()];
            }
            let query = self.set_expr(right)?;
            let arm = if matches!(quantifier, Q::ByName | Q::AllByName | Q::DistinctByName) {
                refuse([(!is_union, &format!("{op} BY NAME"))]).and_then(|()| align(query, &mut names))
            } else if query.names.len() == names.len() {
                Ok(query.plan.into())
            } else {
                let message = format!("the sides of {op} have {} and {} columns", names.len(), query.names.len());
                Err(Error::invalid(message))
            };
            arms.push(arm.map_err(|error| error.at(self.span(right)))?);
            is_distinct = is_union && !keeps_duplicates;
            if !is_union {
                arms = vec![self.compare_sides(arms, *op == SetOperator::Intersect, keeps_duplicates)?.into()];
            }
        }
        Ok(Query { plan: self.union(arms, is_distinct)?, names })
    }

    pub(super) fn union(&self, mut arms: Vec<Arm>, is_distinct: bool) -> Result<Plan> {
        if let [only] = arms.as_mut_slice() {
            return check_depth(&only.plan).map(|()| only.plan.take());
        }
        let width = arms.iter().map(|arm| arm.columns.len()).max().unwrap_or(0);
        arms.iter_mut().for_each(|arm| arm.columns.resize(width, Expr::null(Type::Null)));
        let field = |at: usize| {
            let column = || arms.iter().map(|arm| &arm.columns[at]);
            let name = column().find_map(Expr::as_column).map_or("constant".into(), |field| field.name.clone());
            Ok(self.ids.field(name, common_type(column())?))
        };
        let fields: Vec<Field> = (0..width).map(field).collect::<Result<_>>()?;
        let inputs = arms.into_iter().map(|arm| self.converted(arm.plan, arm.columns, &fields));
        let union = Plan::Union { inputs: inputs.collect::<Result<_>>()?, fields };
        check_depth(&union)?;
        Ok(if is_distinct { union.distinct() } else { union })
    }

    /// These columns of `plan`, cast to the types of `fields`.
    pub(super) fn converted(&self, plan: Plan, columns: Vec<Expr>, fields: &[Field]) -> Result<Plan> {
        let converted = columns.into_iter().zip(fields).map(|(it, to)| Ok(self.ids.column(it.cast(&to.ty)?)));
        Ok(plan.project(converted.collect::<Result<Vec<_>>>()?))
    }

    /// `INTERSECT` or `EXCEPT`: tags the two sides, groups their union, and counts the tags of each group.
    fn compare_sides(&self, mut sides: Vec<Arm>, is_intersect: bool, keeps_duplicates: bool) -> Result<Plan> {
        sides.iter_mut().zip(0..).for_each(|(side, tag)| side.columns.push(Expr::bigint(tag)));
        let union = self.union(sides, false)?;
        let mut fields = union.fields();
        let tag = fields.pop().map(Expr::from).into_iter().collect_vec();
        let counts = [("all_rows", "count", Vec::new()), ("right_rows", "sum", tag)].map(|(name, function, args)| {
            AggregateCall::new(function, args).map(|call| (self.ids.field(name, call.ty.clone()), call))
        });
        let counts: Vec<_> = counts.into_iter().collect::<Result<_>>()?;
        let [all, right] = [0, 1].map(|at| Expr::from(counts[at].0.clone()));
        let groups = union.aggregate(unchanged(fields.clone()).collect(), counts);
        if !keeps_duplicates {
            let on_right = Expr::compare(Comparison::Gt, right.clone(), Expr::bigint(0))?;
            let on_both = Expr::and([on_right.clone(), Expr::compare(Comparison::Lt, right, all)?]);
            return Ok(groups.filter([if is_intersect { on_both } else { on_right.negated() }]).select(fields));
        }
        let left = Expr::call("-", vec![all, right.clone()])?;
        let copies = Expr::call(if is_intersect { "least" } else { "-" }, vec![left, right])?.cast(&Type::Int64)?;
        let has_copies = copies.clone().compared(Comparison::Gt, Expr::bigint(0));
        let lists = vec![(self.ids.field("copy", Type::Int64), Expr::call("range", vec![copies])?)];
        Ok(Plan::Unnest { input: Box::new(groups.filter([has_copies])), lists }.select(fields))
    }
}

/// A query as an arm whose columns match `names`, to which its new names are added.
fn align(query: Query, names: &mut Vec<String>) -> Result<Arm> {
    let repeated = |names: &[String]| names.iter().map(|name| name.to_lowercase()).duplicates().next();
    if let Some(name) = repeated(names).or_else(|| repeated(&query.names)) {
        return Err(Error::invalid(format_args!("BY NAME cannot match the name \"{name}\", which two columns have")));
    }
    let mut columns = vec![Expr::null(Type::Null); names.len()];
    for (name, field) in query.names.into_iter().zip(query.plan.fields()) {
        match names.iter().position(|known| same_name(known, &name)) {
            Some(at) => columns[at] = field.into(),
            None => {
                names.push(name);
                columns.push(field.into());
            }
        }
    }
    Ok(Arm { plan: query.plan, columns })
}
