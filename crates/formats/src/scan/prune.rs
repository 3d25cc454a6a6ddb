//! What a filter makes of some rows, told from their statistics alone.

use std::cmp::Ordering;

use rddql_expr::{ColumnStatistics, Comparison, Expr, Field, KeyFilter, Value};

type Known<'a> = [(&'a Field, ColumnStatistics)];

/// Whether every row passes `condition` or none does, if the statistics tell.
pub(super) fn decide(condition: &Expr, known: &Known) -> Option<bool> {
    match outcomes(condition, known) {
        Outcomes { yes: false, .. } => Some(false),
        Outcomes { no: false, null: false, .. } => Some(true),
        _ => None,
    }
}

pub(super) fn may_hold_keys(keys: &KeyFilter, column: &ColumnStatistics) -> bool {
    let bound = |value: &Option<Value>| value.as_ref()?.as_int()?.try_into().ok();
    keys.overlaps(bound(&column.min).unwrap_or(i64::MIN), bound(&column.max).unwrap_or(i64::MAX))
}

/// The only values with which a condition on one column can be true, if it lists them.
pub(super) fn accepted_values(condition: &Expr) -> Option<Vec<&Value>> {
    let is_column = |operand: &Expr| matches!(operand.without_widening(), Expr::Column(_));
    match condition {
        Expr::And(all) => all.iter().find_map(accepted_values),
        Expr::Or(all) => all.iter().map(accepted_values).collect::<Option<Vec<_>>>().map(|all| all.concat()),
        Expr::InList(input, list) if is_column(input) => Some(list.iter().collect()),
        Expr::Compare(Comparison::Eq, left, right) => match (&**left, &**right) {
            (column, Expr::Literal(value, _)) | (Expr::Literal(value, _), column) if is_column(column) => {
                Some(vec![value])
            }
            _ => None,
        },
        _ => None,
    }
}

/// The results that a condition may have. It is always safe to allow one more.
#[derive(Clone, Copy)]
struct Outcomes {
    yes: bool,
    no: bool,
    null: bool,
}

impl Outcomes {
    const ANY: Self = Self { yes: true, no: true, null: true };
    const TRUE: Self = Self { yes: true, no: false, null: false };
    const NULL: Self = Self { yes: false, no: false, null: true };

    fn not(self) -> Self {
        Self { yes: self.no, no: self.yes, null: self.null }
    }

    fn and(self, other: Self) -> Self {
        let null = self.null && (other.yes || other.null) || other.null && self.yes;
        Self { yes: self.yes && other.yes, no: self.no || other.no, null }
    }

    fn any(all: impl Iterator<Item = Self>) -> Self {
        all.map(Self::not).fold(Self::TRUE, Self::and).not()
    }
}

fn outcomes(condition: &Expr, known: &Known) -> Outcomes {
    match condition {
        Expr::And(all) => all.iter().map(|operand| outcomes(operand, known)).fold(Outcomes::TRUE, Outcomes::and),
        Expr::Or(all) => Outcomes::any(all.iter().map(|operand| outcomes(operand, known))),
        Expr::Not(input) => outcomes(input, known).not(),
        Expr::IsNull(input) => Outcomes { yes: Bounds::of(input, known).nullable, no: true, null: false },
        Expr::Compare(op, left, right) if op.is_strict() => {
            Bounds::of(left, known).compare(*op, Bounds::of(right, known))
        }
        Expr::InList(input, list) => {
            let input = Bounds::of(input, known);
            Outcomes::any(list.iter().map(|value| input.compare(Comparison::Eq, Bounds::exactly(value))))
        }
        _ => Outcomes::ANY,
    }
}

/// What the values of an operand lie between.
#[derive(Clone, Copy)]
struct Bounds<'a> {
    min: Option<&'a Value>,
    max: Option<&'a Value>,
    nullable: bool,
}

impl<'a> Bounds<'a> {
    fn of(operand: &'a Expr, known: &'a Known) -> Self {
        match operand.without_widening() {
            Expr::Literal(value, _) => Self::exactly(value),
            Expr::Column(field) if let Some((_, column)) = known.iter().find(|(other, _)| *other == field) => {
                Self { min: column.min.as_ref(), max: column.max.as_ref(), nullable: column.nulls != Some(0) }
            }
            _ => Self { min: None, max: None, nullable: true },
        }
    }

    fn exactly(value: &'a Value) -> Self {
        Self { min: Some(value), max: Some(value), nullable: value.is_null() }
    }

    fn compare(self, op: Comparison, other: Self) -> Outcomes {
        if [self.min, other.min].into_iter().flatten().any(Value::is_null) {
            return Outcomes::NULL;
        }
        let order = |a: Option<&Value>, b: Option<&Value>| Some(a?.compare(b?));
        let least = order(self.min, other.max).unwrap_or(Ordering::Less);
        let greatest = order(self.max, other.min).unwrap_or(Ordering::Greater);
        let (below, equal, above) = (least.is_lt(), least.is_le() && greatest.is_ge(), greatest.is_gt());
        let (yes, no) = match op {
            Comparison::Eq => (equal, below || above),
            Comparison::NotEq => (below || above, equal),
            Comparison::Lt => (below, equal || above),
            Comparison::LtEq => (below || equal, above),
            Comparison::Gt => (above, below || equal),
            Comparison::GtEq => (equal || above, below),
            Comparison::Distinct | Comparison::NotDistinct => return Outcomes::ANY,
        };
        Outcomes { yes, no, null: self.nullable || other.nullable }
    }
}
