//! Typed scalar expressions.
//!
//! An expression names its inputs by [`ColumnId`], which is unique in a statement, so rules move expressions through
//! a plan without renumbering them. Subqueries are joins in the plan and never appear here.

mod build;
mod display;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::function::Call;
use crate::{Result, Type, Value, cast};

/// The identity of a column within one statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnId(pub u32);

/// A column of a plan. Fields are equal when their ids are; the name is only for people.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub id: ColumnId,
    pub name: Arc<str>,
    pub ty: Type,
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Field {}

impl Hash for Field {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// A scalar expression. Use the constructors, which check and convert types, to make one from user input.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expr {
    Column(Field),
    Literal(Value, Type),
    /// With `or_null`, a value that does not convert becomes NULL, not an error.
    Cast {
        input: Box<Expr>,
        to: Type,
        or_null: bool,
    },
    /// The operands are [held alike](Type::is_held_like).
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// An operand that can fail sees only the rows that those before it left undecided.
    And(Vec<Expr>),
    /// Guards its operands as `And` does.
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// Membership in a list of constants, held like the input. The list may contain NULL.
    InList(Box<Expr>, Arc<[Value]>),
    /// Conditions with their results, then the `ELSE`. Each sees only the rows that reach it.
    Case(Vec<(Expr, Expr)>, Box<Expr>),
    /// Each operand sees only the rows for which those before it were NULL.
    Coalesce(Vec<Expr>),
    /// An entry of the function table. Arithmetic operators are entries too.
    Call(Call),
}

/// A comparison operator. The last two treat NULL as a value, and never give NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    Distinct,
    NotDistinct,
}

impl Comparison {
    /// The operator that means the same once the operands have changed places.
    pub fn flipped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            symmetric => symmetric,
        }
    }

    /// The operator that means `NOT` this one.
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
            Self::Distinct => Self::NotDistinct,
            Self::NotDistinct => Self::Distinct,
        }
    }

    /// Whether a NULL operand makes the result NULL.
    pub fn is_strict(self) -> bool {
        !matches!(self, Self::Distinct | Self::NotDistinct)
    }
}

/// One key of an ordering.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Expr {
    pub fn ty(&self) -> Type {
        match self {
            Self::Column(Field { ty, .. }) | Self::Literal(_, ty) | Self::Cast { to: ty, .. } => ty.clone(),
            Self::Call(call) => call.ty.clone(),
            Self::Case(_, otherwise) => otherwise.ty(),
            Self::Coalesce(operands) => operands[0].ty(),
            Self::Compare(..) | Self::And(_) | Self::Or(_) | Self::Not(_) | Self::IsNull(_) | Self::InList(..) => {
                Type::Bool
            }
        }
    }

    /// The direct operands, in the order of evaluation.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Column(_) | Self::Literal(..) => Vec::new(),
            Self::Cast { input, .. } | Self::Not(input) | Self::IsNull(input) | Self::InList(input, _) => vec![input],
            Self::Compare(_, left, right) => vec![left, right],
            Self::And(all) | Self::Or(all) | Self::Coalesce(all) | Self::Call(Call { args: all, .. }) => {
                all.iter().collect()
            }
            Self::Case(branches, otherwise) => {
                branches.iter().flat_map(|(when, then)| [when, then]).chain([&**otherwise]).collect()
            }
        }
    }

    /// [`Expr::children`], to change them.
    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Column(_) | Self::Literal(..) => Vec::new(),
            Self::Cast { input, .. } | Self::Not(input) | Self::IsNull(input) | Self::InList(input, _) => vec![input],
            Self::Compare(_, left, right) => vec![left, right],
            Self::And(all) | Self::Or(all) | Self::Coalesce(all) | Self::Call(Call { args: all, .. }) => {
                all.iter_mut().collect()
            }
            Self::Case(branches, otherwise) => {
                branches.iter_mut().flat_map(|(when, then)| [when, then]).chain([&mut **otherwise]).collect()
            }
        }
    }

    /// Whether `test` holds for this expression or any inside it.
    pub fn any<'a>(&'a self, test: &mut impl FnMut(&'a Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    /// Applies `change` to every expression, operands first.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Expr) -> Result<()>) -> Result<()> {
        self.children_mut().into_iter().try_for_each(|child| child.rewrite(change))?;
        change(self)
    }

    /// Each column that the expression reads, once, in the order of first use.
    pub fn columns(&self) -> Vec<&Field> {
        let mut found = Vec::new();
        self.any(&mut |expr| {
            found.extend(expr.as_column());
            false
        });
        if found.len() > 1 { itertools::Itertools::unique(found.into_iter()).collect() } else { found }
    }

    pub fn as_column(&self) -> Option<&Field> {
        if let Self::Column(field) = self { Some(field) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let Self::Literal(value, _) = self { Some(value) } else { None }
    }

    /// The expression under any casts that change no value.
    pub fn without_widening(&self) -> &Expr {
        match self {
            Self::Cast { input, to, .. } if to.holds(&input.ty()) => input.without_widening(),
            other => other,
        }
    }

    /// Whether some row could make it fail. Such an expression must never see a row that its guards would remove.
    pub fn can_fail(&self) -> bool {
        self.any(&mut |expr| match expr {
            Self::Cast { input, to, or_null } => !or_null && cast::can_fail(&input.ty(), to),
            Self::Call(call) => call.can_fail(),
            _ => false,
        })
    }

    /// Whether it may give another value each time, so that it must not be folded, repeated or shared.
    pub fn is_volatile(&self) -> bool {
        self.any(&mut |expr| matches!(expr, Self::Call(call) if call.is_volatile()))
    }
}

impl From<Field> for Expr {
    fn from(field: Field) -> Self {
        Self::Column(field)
    }
}
