//! Constructors that check the types of operands and insert the implicit casts.

use super::{Comparison, Expr};
use crate::{Error, Result, Type, Value, cast, common_type, function};

impl Expr {
    pub fn null(ty: Type) -> Self {
        Self::Literal(Value::Null, ty)
    }

    pub fn bool(value: bool) -> Self {
        Self::Literal(Value::Bool(value), Type::Bool)
    }

    pub fn bigint(value: i64) -> Self {
        Self::Literal(Value::Int(value.into()), Type::Int64)
    }

    pub fn text(value: &str) -> Self {
        Self::Literal(value.into(), Type::Text)
    }

    /// `CAST(self AS to)`. Fails only if no value of this type converts.
    pub fn cast(self, to: &Type) -> Result<Self> {
        self.convert(to, false)
    }

    /// `TRY_CAST(self AS to)`.
    pub fn try_cast(self, to: &Type) -> Result<Self> {
        self.convert(to, true)
    }

    fn convert(self, to: &Type, or_null: bool) -> Result<Self> {
        let from = self.ty();
        match self {
            same if from == *to => Ok(same),
            _ if !cast::exists(&from, to) => Err(Error::invalid(format_args!("cannot cast {from} to {to}"))),
            Self::Call(json) if json.gives_json() => {
                Self::call("json_extract_string", vec![Self::Call(json), Self::text("$")])?.convert(to, or_null)
            }
            Self::Literal(value, _) if value.is_null() || to.holds(&from) => Ok(Self::Literal(value, to.clone())),
            input => Ok(Self::Cast { input: Box::new(input), to: to.clone(), or_null }),
        }
    }

    /// Compares two expressions in their common type.
    pub fn compare(op: Comparison, left: Expr, right: Expr) -> Result<Self> {
        let common = common_type([&left, &right])?;
        let convert = |side: Expr| {
            if side.ty().is_held_like(&common) && !common.is_float() { Ok(side) } else { side.cast(&common) }
        };
        Ok(Self::Compare(op, Box::new(convert(left)?), Box::new(convert(right)?)))
    }

    /// The conjunction of any number of conditions, with nested conjunctions flattened.
    pub fn and(conditions: impl IntoIterator<Item = Expr>) -> Self {
        match <[Expr; 1]>::try_from(conditions.into_iter().flat_map(Self::into_conjuncts).collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(all) if all.is_empty() => Self::bool(true),
            Err(all) => Self::And(all),
        }
    }

    /// The disjunction of any number of conditions, with nested disjunctions flattened.
    pub fn or(conditions: impl IntoIterator<Item = Expr>) -> Self {
        let disjuncts = |condition| if let Self::Or(all) = condition { all } else { vec![condition] };
        match <[Expr; 1]>::try_from(conditions.into_iter().flat_map(disjuncts).collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(all) if all.is_empty() => Self::bool(false),
            Err(all) => Self::Or(all),
        }
    }

    /// The conditions that must all hold for this one to.
    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self {
            Self::And(all) => all.into_iter().flat_map(Self::into_conjuncts).collect(),
            Self::Literal(Value::Bool(true), _) => Vec::new(),
            other => vec![other],
        }
    }

    /// `NOT self`.
    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// `self IS NULL`.
    pub fn null_test(self) -> Self {
        Self::IsNull(Box::new(self))
    }

    /// `CASE WHEN … THEN … ELSE … END`, with the results in their common type.
    pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Result<Self> {
        let ty = common_type(branches.iter().map(|(_, then)| then).chain([&otherwise]))?;
        let branches = branches.into_iter().map(|(when, then)| Ok((when.cast(&Type::Bool)?, then.cast(&ty)?)));
        Ok(Self::Case(branches.collect::<Result<_>>()?, Box::new(otherwise.cast(&ty)?)))
    }

    /// The first operand that is not NULL, in their common type.
    pub fn coalesce(operands: Vec<Expr>) -> Result<Self> {
        if operands.is_empty() {
            return Err(Error::invalid("coalesce needs at least one argument"));
        }
        let ty = common_type(&operands)?;
        Ok(Self::Coalesce(operands.into_iter().map(|operand| operand.cast(&ty)).collect::<Result<_>>()?))
    }

    /// A call of the function or operator with this lower-case name, by the overload that suits `args` best.
    pub fn call(name: &str, args: Vec<Expr>) -> Result<Self> {
        function::bind(name, args)
    }
}
