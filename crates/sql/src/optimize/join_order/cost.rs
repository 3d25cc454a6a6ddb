//! What the steps of a plan cost for each row, in units of one look-up in a table that fits the cache.

use rddql_expr::Type;

/// A table of up to this many rows stays in the processor's cache.
const CACHED_ROWS: f64 = 16_384.0;

/// Testing a pair of rows against a residual.
pub const PAIR: f64 = 0.5;

/// A join's key filter never saves this fraction of the work that it reaches.
pub const UNFILTERED: f64 = 0.02;

/// Decoding or copying columns of these types.
pub fn width<'a>(types: impl IntoIterator<Item = &'a Type>) -> f64 {
    types
        .into_iter()
        .map(|ty| if ty.is_numeric() || ty.range().is_some() || *ty == Type::Bool { 1.0 } else { 3.0 })
        .sum()
}

/// Putting a row into a join's groups.
pub fn grouping(width: f64) -> f64 {
    4.0 + width
}

/// Looking a key up among the groups of `rows` rows.
pub fn probing(rows: f64) -> f64 {
    if rows <= CACHED_ROWS { 1.0 } else { 1.5 }
}

/// Assembling a row of a join's output. The grouped side's columns are gathered from all over its table.
pub fn emitting(streamed_width: f64, grouped_width: f64) -> f64 {
    0.2 + 0.1 * streamed_width + 0.4 * grouped_width
}

/// All that a row of typical width costs in a join whose other side has `rows` rows.
pub fn passing_join(rows: f64) -> f64 {
    if rows <= CACHED_ROWS { 1.5 } else { 4.0 }
}

/// Adding a row to one of `groups` groups, by keys of these types.
pub fn aggregating<'a>(keys: impl ExactSizeIterator<Item = &'a Type>, groups: f64) -> f64 {
    if groups <= CACHED_ROWS { 1.0 + 0.5 * keys.len() as f64 } else { grouping(width(keys)) }
}
