//! What the planner asks of expressions, and does to them.

mod factor;
mod simplify;

use foldhash::{HashMap, HashSet};
use rddql_expr::{ColumnId, Comparison, Expr, Field, Type};

pub(crate) use self::factor::{factor_disjunction, implied_on};
pub(crate) use self::simplify::{simplify, simplify_condition};

/// A set of columns.
#[derive(Clone, Default)]
pub(crate) struct Columns(HashSet<ColumnId>);

impl Columns {
    pub fn has(&self, field: &Field) -> bool {
        self.0.contains(&field.id)
    }

    /// Whether `expr` reads no column but these.
    pub fn covers(&self, expr: &Expr) -> bool {
        !expr.any(&mut |inner| inner.as_column().is_some_and(|field| !self.has(field)))
    }

    /// Whether `expr` reads one of these.
    pub fn touches(&self, expr: &Expr) -> bool {
        expr.any(&mut |inner| inner.as_column().is_some_and(|field| self.has(field)))
    }

    /// Adds the columns that `exprs` read.
    pub fn include<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        for expr in exprs {
            match expr {
                Expr::Column(field) => self.extend([field]),
                other => self.include(other.children()),
            }
        }
    }
}

impl<'a> Extend<&'a Field> for Columns {
    fn extend<I: IntoIterator<Item = &'a Field>>(&mut self, fields: I) {
        self.0.extend(fields.into_iter().map(|field| field.id));
    }
}

impl<'a> FromIterator<&'a Field> for Columns {
    fn from_iter<I: IntoIterator<Item = &'a Field>>(fields: I) -> Self {
        Self(fields.into_iter().map(|field| field.id).collect())
    }
}

/// Expressions to put in the place of columns.
#[derive(Default)]
pub(crate) struct Substitution(HashMap<ColumnId, Expr>);

impl Substitution {
    pub fn get(&self, field: &Field) -> Option<&Expr> {
        self.0.get(&field.id)
    }

    pub fn apply(&self, expr: &mut Expr) {
        match expr.as_column().and_then(|field| self.get(field)) {
            Some(replacement) => *expr = replacement.clone(),
            None => expr.children_mut().into_iter().for_each(|child| self.apply(child)),
        }
    }

    pub fn applied(&self, mut expr: Expr) -> Expr {
        self.apply(&mut expr);
        expr
    }
}

impl<E: Into<Expr>> FromIterator<(Field, E)> for Substitution {
    fn from_iter<I: IntoIterator<Item = (Field, E)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(field, expr)| (field.id, expr.into())).collect())
    }
}

/// Columns of a projection, or keys of a grouping, that pass `fields` through.
pub(crate) fn unchanged(fields: impl IntoIterator<Item = Field>) -> impl Iterator<Item = (Field, Expr)> {
    fields.into_iter().map(|field| (field.clone(), field.into()))
}

/// Whether values of the type that compare equal are the same value. `-0.0` and `0.0` are not, nor a month and 30 days.
pub(crate) fn equal_means_same(ty: &Type) -> bool {
    !ty.is_float() && !ty.is_nested() && *ty != Type::Interval
}

pub(crate) trait ExprExt: Sized {
    /// A comparison of operands that are already held alike.
    fn compared(self, op: Comparison, other: Expr) -> Expr;

    /// `CASE WHEN guard THEN self END`.
    fn only_if(self, guard: Expr) -> Expr;

    /// The operator and operands of `=` or `IS NOT DISTINCT FROM`.
    fn as_equality(&self) -> Option<(Comparison, &Expr, &Expr)>;

    /// Whether it does no harm to evaluate it for more rows, or more often, than the query says.
    fn moves_freely(&self) -> bool;

    /// Whether it is NULL whenever all of `nulls` are.
    fn propagates_nulls(&self, nulls: &Columns) -> bool;

    /// Whether, as a condition, it is never true when all of `nulls` are NULL.
    fn rejects_nulls(&self, nulls: &Columns) -> bool;

    /// The number of nodes.
    fn size(&self) -> usize;

    /// The most nodes on a path to a leaf.
    fn depth(&self) -> usize;

    /// Moves the expression out, to build something from it.
    fn take(&mut self) -> Expr;
}

impl ExprExt for Expr {
    fn compared(self, op: Comparison, other: Expr) -> Expr {
        Expr::Compare(op, Box::new(self), Box::new(other))
    }

    fn only_if(self, guard: Expr) -> Expr {
        let otherwise = Box::new(Expr::null(self.ty()));
        if guard == Expr::bool(true) { self } else { Expr::Case(vec![(guard, self)], otherwise) }
    }

    fn as_equality(&self) -> Option<(Comparison, &Expr, &Expr)> {
        match self {
            Expr::Compare(op @ (Comparison::Eq | Comparison::NotDistinct), left, right) => Some((*op, left, right)),
            _ => None,
        }
    }

    fn moves_freely(&self) -> bool {
        !self.can_fail() && !self.is_volatile()
    }

    fn propagates_nulls(&self, nulls: &Columns) -> bool {
        let mut operands = self.children().into_iter().map(|operand| operand.propagates_nulls(nulls));
        match self {
            Expr::Column(field) => nulls.has(field),
            Expr::Literal(value, _) => value.is_null(),
            Expr::Cast { .. } | Expr::Not(_) | Expr::InList(..) => operands.any(|null| null),
            Expr::Compare(op, ..) => op.is_strict() && operands.any(|null| null),
            Expr::Call(call) => call.function.strict && operands.any(|null| null),
            Expr::And(_) | Expr::Or(_) | Expr::Coalesce(_) => operands.all(|null| null),
            Expr::IsNull(_) | Expr::Case(..) => false,
        }
    }

    fn rejects_nulls(&self, nulls: &Columns) -> bool {
        match self {
            Expr::And(all) => all.iter().any(|each| each.rejects_nulls(nulls)),
            Expr::Or(all) => all.iter().all(|each| each.rejects_nulls(nulls)),
            Expr::Not(test) if let Expr::IsNull(operand) = &**test => operand.propagates_nulls(nulls),
            other => other.propagates_nulls(nulls),
        }
    }

    fn size(&self) -> usize {
        1 + self.children().into_iter().map(Expr::size).sum::<usize>()
    }

    fn depth(&self) -> usize {
        1 + self.children().into_iter().map(Expr::depth).max().unwrap_or(0)
    }

    fn take(&mut self) -> Expr {
        std::mem::replace(self, Expr::bool(true))
    }
}
