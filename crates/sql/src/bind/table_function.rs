//! Functions in `FROM`, and samples.

use itertools::Itertools;
use rddql_expr::{Comparison, Error, Expr, Field, Result, SortKey, Type, Value};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, Ident};

use super::read::READERS;
use super::scope::{Frame, Scope};
use super::{Binder, Query, literal, refuse, unknown};
use crate::parse::marker;
use crate::plan::Plan;
use crate::scalar::ExprExt;

const TABLE_FUNCTIONS: [&str; 3] = ["range", "generate_series", "unnest"];

impl Binder<'_> {
    pub(super) fn table_function(&mut self, name: &Ident, args: &[FunctionArg], numbered: bool) -> Result<Query> {
        let function = name.value.to_lowercase();
        if let Some((_, format)) = READERS.iter().find(|(reader, _)| *reader == function) {
            refuse([(numbered, "WITH ORDINALITY on a file")])?;
            return self.read(&function, format, args);
        }
        if marker(name).is_none() && !TABLE_FUNCTIONS.contains(&function.as_str()) {
            return Err(unknown(
                "table function",
                name,
                TABLE_FUNCTIONS.into_iter().chain(READERS.map(|(reader, _)| reader)),
            ));
        }
        let args = args.iter().map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
            other => Err(Error::invalid(format_args!("{function} does not take {other}"))),
        });
        let args = args.collect::<Result<Vec<_>>>()?;
        match (marker(name), args.as_slice()) {
            (Some("describe"), [ast::Expr::Subquery(query)]) => self.query(query).and_then(|it| self.describe(&it)),
            (Some(_), [ast::Expr::Subquery(query)]) => self.query(query).and_then(|query| self.summarize(query)),
            _ => self.generated(&function, args, numbered),
        }
    }

    /// The rows of `unnest`, `range` or `generate_series`, with their positions if they are `numbered`.
    pub(super) fn generated(&mut self, function: &str, args: Vec<&ast::Expr>, numbered: bool) -> Result<Query> {
        let (args, _) = self.within(Frame::plain(Scope::default(), "FROM"), |binder| binder.exprs(args))?;
        let lists = if function == "unnest" { args.clone() } else { vec![Expr::call(function, args.clone())?] };
        let mut names = vec![function.to_string(); lists.len()];
        names.extend(numbered.then(|| "ordinality".to_string()));
        if function != "unnest"
            && let Some(series) = self.series(function, &args, numbered)?
        {
            return Ok(Query { plan: series, names });
        }
        let mut lists: Vec<(Field, Expr)> = lists.into_iter().map(|list| self.elements(list)).try_collect()?;
        if numbered {
            let lengths = lists.iter().map(|(_, list)| Expr::call("len", vec![list.clone()])).try_collect()?;
            let positions = Expr::call("generate_series", vec![Expr::bigint(1), Expr::call("greatest", lengths)?])?;
            lists.push(self.elements(positions)?);
        }
        let fields = lists.iter().map(|(field, _)| field.clone()).collect();
        Ok(Query { plan: self.unnest(Plan::unit(), lists)?.select(fields), names })
    }

    /// A series of constant integers, which is generated in parallel and never held as a list.
    fn series(&self, function: &str, args: &[Expr], numbered: bool) -> Result<Option<Plan>> {
        let constant = |arg: &Expr| {
            let is_constant = arg.ty().is_integer() && arg.columns().is_empty() && !arg.is_volatile();
            is_constant.then(|| arg.clone().cast(&Type::Int64).ok()?.constant_value().ok()?.as_int())?
        };
        let (start, stop, step) = match args.iter().map(constant).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[stop]) => (0, stop, 1),
            Some(&[start, stop]) => (start, stop, 1),
            Some(&[_, _, 0]) => return Err(Error::invalid(format_args!("the step of {function} cannot be zero"))),
            Some(&[start, stop, step]) => (start, stop, step),
            _ => return Ok(None),
        };
        let distance = (stop - start) * step.signum() - i128::from(function == "range");
        let rows = if distance < 0 { 0 } else { distance / step.abs() + 1 };
        let rows = i64::try_from(rows).map_err(|_| Error::invalid("the series has more rows than a BIGINT counts"))?;
        let index = self.ids.field(function, Type::Int64);
        // The distance from the start may need more than 64 bits, though no value does.
        let wide = if distance > i64::MAX.into() { Type::Int128 } else { Type::Int64 };
        let scaled = |factor: i128, offset: i128| {
            let mut value = Expr::from(index.clone());
            for (op, operand, neutral) in [("*", factor, 1), ("+", offset, 0)] {
                if operand != neutral {
                    value = Expr::call(op, vec![value, Expr::Literal(Value::Int(operand), wide.clone())])?;
                }
            }
            Ok(self.ids.column(value.cast(&Type::Int64)?))
        };
        let columns =
            [scaled(step, start)].into_iter().chain(numbered.then(|| scaled(1, 1))).collect::<Result<Vec<_>>>()?;
        Ok(Some(Plan::Series { field: index, rows: rows as u64 }.project(columns)))
    }

    /// Draws a number for each row, and keeps the rows with the lowest: a fixed count, or those below a fraction.
    pub(super) fn sample(&mut self, plan: Plan, sample: Option<&ast::TableSampleKind>) -> Result<Plan> {
        let Some(ast::TableSampleKind::BeforeTableAlias(sample) | ast::TableSampleKind::AfterTableAlias(sample)) =
            sample
        else {
            return Ok(plan);
        };
        let ast::TableSample { modifier: _, name: _, quantity, seed, bucket, offset } = &**sample;
        refuse([(bucket.is_some() || offset.is_some(), "a sample with BUCKET or OFFSET")])?;
        let Some(ast::TableSampleQuantity { parenthesized: _, value: size, unit }) = quantity else {
            return Err(Error::invalid("a sample needs a size"));
        };
        let (plan, draw) = match seed {
            None => (plan, Expr::call("random", Vec::new())?),
            Some(seed) => {
                let (plan, position) = plan.numbered(Vec::new(), Vec::new(), &self.ids);
                let hash = Expr::call("hash", vec![position, literal::value(&seed.value.value)?])?;
                (plan, Expr::call("/", vec![hash, Expr::Literal(Value::Float(u64::MAX as f64), Type::Float64)])?)
            }
        };
        if *unit != Some(ast::TableSampleUnit::Percent) {
            let keys = vec![SortKey { expr: draw, descending: false, nulls_first: false }];
            let count = self.row_count(Some(size), "a sample's size")?;
            return Ok(Plan::Limit { input: Box::new(Plan::Sort { input: Box::new(plan), keys }), offset: 0, count });
        }
        match self.constant(size, &Type::Float64, "a sample's size")? {
            Value::Float(percent @ 0.0..=100.0) => {
                let fraction = Expr::Literal(Value::Float(percent / 100.0), Type::Float64);
                Ok(plan.filter([draw.compared(Comparison::Lt, fraction)]))
            }
            _ => Err(Error::invalid("a sample is 0 to 100 percent").at(self.span(size))),
        }
    }
}
