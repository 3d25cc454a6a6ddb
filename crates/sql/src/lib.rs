//! The SQL front end: parser, binder, logical plan and optimizer.
//!
//! ```text
//! text ─parse→ ParsedStatement ─bind→ Statement, with a Plan ─optimize→ Plan
//! ```
//!
//! [`bind()`] resolves names and types against a [`Catalog`] and turns every subquery into joins, so the plan that it
//! returns is a tree of plain relational operators. [`optimize()`] runs an ordered list of rules over that tree.
//! No `sqlparser` type gets past the binder, and nothing here opens a file.

mod bind;
mod catalog;
mod optimize;
mod parameters;
mod parse;
pub mod plan;
mod scalar;
#[cfg(test)]
mod tests;
mod unnest;

pub use bind::{ExplainFormat, IfExists, Query, Statement, bind, function_names};
pub use catalog::{Catalog, ColumnDefinition, FileCall, TableInfo, View};
pub use optimize::optimize;
pub use parameters::{Parameter, Parameters};
pub use parse::{CopyTarget, Lexeme, ParsedStatement, keywords, lexemes, parse, quoted_name};
pub use plan::Plan;

/// The settings that change how a statement is planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Without it, only the rewrites that a plan needs in order to run are made. The answer is the same.
    pub optimizer: bool,
    /// Whether `/` on two integers truncates, as `//` does.
    pub integer_division: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { optimizer: true, integer_division: false }
    }
}
