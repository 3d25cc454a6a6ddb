//! Tables in files and in memory, and the scan that reads them. This crate starts no threads.
//!
//! A [`Table`] cuts itself into [`Split`]s, leaving out those that its statistics rule out. Whatever the source
//! (Parquet, a cached [`Segment`], the TPC-H generator), a split only supplies a reader for each column. One driver,
//! described at [`Scan`], applies the filters and decides which rows of which columns are worth decoding.

mod kernels;
mod listing;
mod parquet;
mod scan;
mod segment;
mod snappy;
mod table;
mod tpch;

pub use listing::{discover, open};
pub use scan::{Scan, ScanRequest};
pub use segment::Segment;
pub use table::{Batches, Split, Table};
pub use tpch::tpch_tables;
