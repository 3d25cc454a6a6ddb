//! Tables in files and in memory, and the scan that reads them. This crate starts no threads to compute on.
//!
//! A [`Table`] cuts itself into [`Split`]s, leaving out those that its statistics rule out. Whatever the source
//! (a file, a cached [`Segment`], the TPC-H generator), a split only supplies a reader for each column. One driver,
//! described at [`Scan`], applies the filters and decides which rows of which columns are worth decoding.

mod arrow_table;
mod csv;
mod distinct;
mod ipc;
mod json;
mod kernels;
mod leaves;
mod listing;
mod names;
mod parquet;
mod partition;
mod read;
mod recipe;
mod scan;
mod segment;
mod settings;
mod snappy;
mod storage;
mod table;
mod text;
mod tpch;
mod write;

pub use arrow_table::arrow_table;
pub use listing::discover;
pub use names::{Compression, FileFormat};
pub use read::{Chore, FileTable, Host, OneThread, Pulse, ReadOptions};
pub use recipe::reopen;
pub use scan::{Scan, ScanRequest};
pub use segment::Segment;
pub use storage::{Draft, StagedFile, StagedFolder, is_url};
pub use table::{Batches, Split, Table};
pub use tpch::tpch_tables;
pub use write::{Document, Encoder, Encoding, FolderWriter, Piece, WriteOptions, encoding};
