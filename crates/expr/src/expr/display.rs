//! Expressions as `EXPLAIN` prints them.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::{Comparison, Expr, Field, SortKey};
use crate::{Type, Value};

/// The most items of an `IN` list that are printed.
const LISTED: usize = 10;

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(field) => field.fmt(f),
            Self::Literal(value, ty) => f.write_str(&literal(value, ty)),
            Self::Cast { input, to, or_null: false } => write!(f, "CAST({input} AS {to})"),
            Self::Cast { input, to, or_null: true } => write!(f, "TRY_CAST({input} AS {to})"),
            Self::Compare(op, left, right) => write!(f, "{} {op} {}", self.operand(left), self.operand(right)),
            Self::And(all) => all.iter().map(|each| self.operand(each)).format(" AND ").fmt(f),
            Self::Or(all) => all.iter().map(|each| self.operand(each)).format(" OR ").fmt(f),
            Self::Not(input) => write!(f, "NOT {}", self.operand(input)),
            Self::IsNull(input) => write!(f, "{} IS NULL", self.operand(input)),
            Self::InList(input, values) => {
                let listed = values.iter().take(LISTED).map(|value| literal(value, &input.ty()));
                let rest = (values.len() > LISTED).then(|| format!("and {} more", values.len() - LISTED));
                write!(f, "{} IN ({})", self.operand(input), listed.chain(rest).format(", "))
            }
            Self::Case(branches, otherwise) => {
                let branches = branches.iter().map(|(when, then)| format!("WHEN {when} THEN {then}"));
                write!(f, "CASE {} ELSE {otherwise} END", branches.format(" "))
            }
            Self::Coalesce(all) => write!(f, "coalesce({})", all.iter().format(", ")),
            Self::Call(call) => match (call.name(), call.args.as_slice()) {
                (op, [only]) if call.function.is_operator() => write!(f, "{op}{}", self.operand(only)),
                (op, [left, right]) if call.function.is_operator() => {
                    write!(f, "{} {op} {}", self.operand(left), self.operand(right))
                }
                (name, [list, ..]) if let Some(lambda) = &call.lambda => write!(f, "{name}({list}, {lambda})"),
                (name, args) => write!(f, "{name}({})", args.iter().format(", ")),
            },
        }
    }
}

impl Expr {
    /// `inner` as an operand of `self`: in parentheses unless it binds more tightly.
    fn operand(&self, inner: &Expr) -> String {
        if inner.binding_power() > self.binding_power() { inner.to_string() } else { format!("({inner})") }
    }

    fn binding_power(&self) -> u8 {
        match self {
            Self::And(_) | Self::Or(_) => 0,
            Self::Not(_) => 1,
            Self::Compare(..) | Self::IsNull(_) | Self::InList(..) => 2,
            Self::Call(call) if call.function.is_operator() => 3,
            _ => 4,
        }
    }
}

fn literal(value: &Value, ty: &Type) -> String {
    let text = value.to_text(ty);
    match ty {
        _ if value.is_null() || ty.is_numeric() || ty.is_nested() => text,
        Type::Bool => text,
        Type::Text => format!("'{}'", text.replace('\'', "''")),
        _ => format!("{ty} '{text}'"),
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
            Self::Distinct => "IS DISTINCT FROM",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
        })
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { " DESC" } else { "" };
        write!(f, "{}{direction}{}", self.expr, if self.nulls_first { " NULLS FIRST" } else { "" })
    }
}
