//! Follows the key of a join down its streamed side, to every scan that the key comes from.

use rddql_expr::{ColumnId, Expr, Field};
use rddql_rdd::{Broadcast, GroupedRows};

use crate::join::Join;

/// A join above will drop every row whose `column` is not among the values of one of its keys.
#[derive(Clone)]
pub(super) struct KeyFilterSource {
    pub column: ColumnId,
    pub rows: Broadcast<GroupedRows<Join>>,
    pub key: usize,
}

#[derive(Clone, Default)]
pub(super) struct KeyFilters(pub Vec<KeyFilterSource>);

/// The column that an expression merely passes on, if key filters can test it.
pub(super) fn filterable(expr: &Expr) -> Option<&Field> {
    expr.without_widening().as_column().filter(|field| field.ty.fits_i64())
}

impl KeyFilters {
    /// The filters on the input of a node that computes these columns.
    pub fn through(&self, columns: &[(Field, Expr)]) -> Self {
        let below = |filter: &KeyFilterSource| {
            let (_, expr) = columns.iter().find(|(field, _)| field.id == filter.column)?;
            Some(KeyFilterSource { column: filterable(expr)?.id, ..filter.clone() })
        };
        Self(self.0.iter().filter_map(below).collect())
    }

    /// The filters on any of `fields`.
    pub fn on(&self, fields: &[Field]) -> Self {
        Self(self.0.iter().filter(|filter| fields.iter().any(|field| field.id == filter.column)).cloned().collect())
    }
}
