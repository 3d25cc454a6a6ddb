//! Types, batches, and expressions with their vectorised evaluation. This crate does no I/O.
//!
//! The binder fixes each column's [`Type`] and builds [`Expr`]s. At run time an [`Evaluator`] computes them over a
//! [`Batch`] of [`Column`]s. Functions live in two tables, [`function`] and [`aggregate`].

pub mod aggregate;
mod batch;
pub mod calendar;
mod cast;
mod coerce;
mod column;
mod error;
mod eval;
mod exact;
mod expr;
pub mod function;
mod grid;
mod key_filter;
mod secrets;
pub mod simd;
mod statistics;
mod types;
mod value;

pub use aggregate::AggregateCall;
pub use batch::{BATCH_ROWS, Batch};
pub use cast::parse::zone_offset;
pub use coerce::common_type;
pub use column::{Column, Ints, Lists};
pub use error::{Error, Position, Result, Span, closest};
pub use eval::{Evaluator, Predicate};
pub use expr::{ColumnId, Comparison, Expr, Field, SortKey};
pub use grid::Grid;
pub use key_filter::{KeyBitmap, KeyFilter};
pub use secrets::{with_secrets_masked, without_secrets};
pub use statistics::ColumnStatistics;
pub use types::{MAX_PRECISION, Type, power_of_ten};
pub use value::{Value, float_order, interval_order};
