//! Aggregates computed in two steps: over parts of each group, and then over the parts' results.

use rddql_expr::{AggregateCall, Error, Expr, Field, Result};

use crate::plan::Ids;

/// One aggregate call, taken apart.
pub(super) struct TwoSteps {
    /// The call for the parts.
    pub first: (Field, AggregateCall),
    /// The call that merges their results.
    pub second: (Field, AggregateCall),
    /// The original field, from the result of `second`.
    pub result: (Field, Expr),
}

impl TwoSteps {
    pub fn suits(call: &AggregateCall) -> bool {
        call.function.merged_by.is_some() && !call.distinct && call.order.is_empty() && !call.needs_input_order()
    }

    /// Two steps must [suit](Self::suits) the call.
    pub fn new(field: Field, call: AggregateCall, ids: &Ids) -> Result<Self> {
        let merger = call.function.merged_by.ok_or_else(|| Error::internal("the aggregate cannot be merged"))?;
        let part = ids.field(call.to_string(), call.ty.clone());
        let merge = AggregateCall::new(merger, vec![part.clone().into()])?;
        let merged = ids.field(merge.to_string(), merge.ty.clone());
        let mut result = Expr::from(merged.clone()).cast(&field.ty)?;
        if call.function.counts {
            result = Expr::coalesce(vec![result, Expr::bigint(0)])?;
        }
        Ok(Self { first: (part, call), second: (merged, merge), result: (field, result) })
    }
}
