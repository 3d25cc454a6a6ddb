//! The SQL front end: parser, binder, logical plan and optimizer.

mod catalog;
pub mod plan;

pub use catalog::{Catalog, TableInfo};
