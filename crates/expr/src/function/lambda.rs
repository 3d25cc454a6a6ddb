//! Functions that apply an expression to the elements of a list.
//!
//! A [`Lambda`] is closed: the columns that its body reads from outside are further arguments of the call. So the
//! planner treats such a call as any other, and the body runs vectorised over the elements of all rows at once.

use std::sync::Arc;

use arrow::array::UInt32Array;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Args, Call, Kernel, Scalar, Signature, overloads};
use crate::{Batch, Column, ColumnId, Error, Evaluator, Expr, Field, Lists, Result, Type, simd};

pub(super) static FUNCTIONS: &[Scalar] = &[
    with_lambda("list_transform", Role::Transform)
        .aliases(&["array_transform", "list_apply", "array_apply", "apply"])
        .doc("list, lambda x[, i]: value", "The lambda's value for each element `x`, whose position is `i`."),
    with_lambda("list_filter", Role::Filter)
        .aliases(&["array_filter", "filter"])
        .doc("list, lambda x[, i]: condition", "The elements for which the condition is true."),
    with_lambda("list_reduce", Role::Reduce)
        .aliases(&["array_reduce", "reduce"])
        .doc("list, lambda total, x[, i]: value[, initial]", "Folds the elements from the left."),
];

/// What a function does with its lambda.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Transform,
    Filter,
    Reduce,
}

const fn with_lambda(name: &'static str, role: Role) -> Scalar {
    Scalar::with_kernel(name, Signature::Derived(|_| None), Kernel::Lambda(role)).takes_nulls()
}

/// An expression of parameters.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lambda {
    /// All that the function offers, then one for each captured column. Their ids are their positions.
    parameters: Vec<Field>,
    captures: usize,
    pub body: Expr,
}

impl std::fmt::Display for Lambda {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let declared = &self.parameters[..self.parameters.len() - self.captures];
        write!(f, "lambda {}: {}", declared.iter().filter(|field| !field.name.is_empty()).format(", "), self.body)
    }
}

fn find(name: &str) -> Option<(&'static Scalar, Role)> {
    overloads(name).find_map(|entry| if let Kernel::Lambda(role) = entry.kernel { Some((entry, role)) } else { None })
}

/// Whether the function with this lower-case name takes a lambda.
pub fn takes_lambda(name: &str) -> bool {
    find(name).is_some()
}

/// The types of the parameters that a function offers its lambda, given its other arguments.
pub fn lambda_parameters(name: &str, args: &[Expr]) -> Result<Vec<Type>> {
    let refusal = || Error::invalid(format_args!("\"{name}\" takes a list and a lambda"));
    let element = match args.first().map(Expr::ty) {
        Some(list @ (Type::List(_) | Type::Null)) => list.element(),
        _ => return Err(refusal()),
    };
    Ok(match (find(name).ok_or_else(refusal)?.1, args) {
        (Role::Reduce, [_]) => vec![element.clone(), element, Type::Int64],
        (Role::Reduce, [_, initial]) => {
            vec![initial.ty().common(&element).unwrap_or(initial.ty()), element, Type::Int64]
        }
        (_, [_]) => vec![element, Type::Int64],
        _ => return Err(refusal()),
    })
}

impl Expr {
    /// A call whose lambda has `declared` for the first of its [`lambda_parameters`].
    pub fn call_with_lambda(name: &str, mut args: Vec<Expr>, declared: &[Field], mut body: Expr) -> Result<Self> {
        let offered = lambda_parameters(name, &args)?;
        let (function, role) = find(name).expect("the function offers parameters");
        let needed = offered.len() - 1;
        if !(needed..=offered.len()).contains(&declared.len()) {
            return Err(Error::invalid(format_args!("the lambda of {name} has {needed} or {} parameters", needed + 1)));
        }
        let captured = body.columns().into_iter().filter(|field| !declared.contains(field)).cloned().collect_vec();
        let names = declared.iter().map(|field| field.name.clone()).chain(std::iter::repeat("".into()));
        let all = names.zip(offered.clone()).chain(captured.iter().map(|field| (field.name.clone(), field.ty.clone())));
        let parameters = all.zip(0..).map(|((name, ty), id)| Field { id: ColumnId(id), name, ty }).collect_vec();
        let renamed = declared.iter().zip(&parameters).chain(captured.iter().zip(&parameters[offered.len()..]));
        body.rewrite(&mut |expr| {
            if let Some((_, parameter)) = renamed.clone().find(|(old, _)| expr.as_column() == Some(old)) {
                *expr = parameter.clone().into();
            }
            Ok(())
        })?;
        let list = Type::list(args[0].ty().element());
        args = args.into_iter().zip([&list, &offered[0]]).map(|(arg, ty)| arg.cast(ty)).collect::<Result<_>>()?;
        let (ty, body) = match role {
            Role::Transform => (Type::list(body.ty()), body),
            Role::Filter => (list, body.cast(&Type::Bool)?),
            Role::Reduce => (offered[0].clone(), body.cast(&offered[0])?),
        };
        let lambda = Some(Arc::new(Lambda { parameters, captures: captured.len(), body }));
        args.extend(captured.into_iter().map(Expr::from));
        Ok(Self::Call(Call { function, args, ty, lambda, user: None }))
    }
}

pub(super) fn prepare(role: Role, call: &Call) -> Result<super::PreparedKernel> {
    let lambda = call.lambda.clone().expect("the call was bound with a lambda");
    let mut evaluator = Evaluator::new([&lambda.body], &lambda.parameters)?;
    Ok(Box::new(move |args| {
        let (own, captured) = args.columns.split_at(args.columns.len() - lambda.captures);
        let mut body = |mut columns: Vec<Column>, rows: &UInt32Array| {
            columns.extend(captured.iter().map(|column| column.take(rows)));
            Ok(evaluator.evaluate(&Batch::new(columns, rows.len()))?.into_columns().remove(0))
        };
        let lists = own[0].lists()?;
        if role == Role::Reduce {
            return reduce(args, &lists, own.get(1), body);
        }
        let mut positions = Vec::with_capacity(lists.elements.len());
        lists.ranges().for_each(|range| positions.extend(1..range.len() as i32 + 1));
        let results = body(vec![lists.elements.clone(), Column::from_ints(positions, None)], &lists.parents().into())?;
        if role == Role::Transform {
            return lists.with_elements(results).into_column(&args.call.ty);
        }
        let kept = results.true_rows();
        let lengths = lists.ranges().map(|range| range.filter(|&element| kept.value(element)).count());
        let elements = lists.elements.take(&simd::positions(&kept).into());
        Lists::new(lengths, elements, lists.nulls.clone())?.into_column(&args.call.ty)
    }))
}

/// Takes one step in all the lists at a time. A list leaves when it has no element left.
fn reduce(
    args: &Args,
    lists: &Lists,
    initial: Option<&Column>,
    mut body: impl FnMut(Vec<Column>, &UInt32Array) -> Result<Column>,
) -> Result<Column> {
    let mut rows = simd::positions(&args.columns[0].valid_rows());
    let nth = |rows: &[u32], n: usize| {
        lists.elements.take(&simd::map(rows, |row| (lists.range(row as usize).start + n) as u32).into())
    };
    let (mut totals, mut step) = match initial {
        Some(initial) => (initial.take(&rows.clone().into()), 0),
        None if rows.iter().any(|&row| lists.range(row as usize).is_empty()) => {
            return Err(Error::data("list_reduce of an empty list needs an initial value"));
        }
        None => (nth(&rows, 0), 1),
    };
    let (mut finished, mut count, mut sources) = (vec![totals.slice(0, 0)], 0, vec![0; args.rows]);
    while !rows.is_empty() {
        let goes_on = simd::mask(&rows, |row| lists.range(row as usize).len() > step);
        let (staying, leaving) = (simd::positions(&goes_on), simd::positions(&!&goes_on));
        for &index in &leaving {
            sources[rows[index as usize] as usize] = count;
            count += 1;
        }
        finished.extend((!leaving.is_empty()).then(|| totals.take(&leaving.into()).compact()));
        rows = simd::gather(&rows, &staying);
        let position = crate::exact::constant(step as i128 + 1, rows.len());
        totals = body(vec![totals.take(&staying.into()), nth(&rows, step), position], &rows.clone().into())?;
        step += 1;
    }
    Ok(Column::concat(&finished)?.take(&UInt32Array::new(sources.into(), lists.nulls.clone())))
}
