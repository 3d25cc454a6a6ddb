//! A SQL analytics engine that runs queries as RDD lineage over Arrow batches.
//!
//! ```
//! let session = rddql::Session::new()?;
//! session.register_tpch(0.01)?;
//! let batches = session.sql("SELECT n_name FROM nation WHERE n_regionkey = 2")?.collect()?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 5);
//! # Ok::<(), rddql::Error>(())
//! ```
//!
//! A [`Session`] holds tables and runs SQL, which gives a lazy [`Query`]. Its [context](Session::context) makes the
//! [`Rdd`](rdd::Rdd)s of Spark's API, and [`Query::rdd`] and [`Session::register_rdd`] go from one to the other.
#![warn(missing_docs)]

mod batches;
mod catalog;
mod cluster;
mod display;
mod explain;
mod files;
mod functions;
mod provisional;
mod query;
mod session;
mod settings;
mod statement;
mod typed;
mod write;

pub use arrow;
pub use cluster::run_task;
pub use display::{Preview, Report, printable};
pub use functions::Aggregate;
pub use query::Query;
pub use rddql_expr::{Error, Position, Result, Span, Type, Value};
pub use rddql_formats::{Compression, FileFormat, WriteOptions, is_url};
pub use rddql_rdd as rdd;
pub use rddql_sql::{Parameter, Parameters};
pub use session::{Session, SessionBuilder};
pub use write::TextFormat;

/// SQL as text, for programs that edit it or run it a statement at a time.
pub mod syntax {
    pub use rddql_expr::closest;
    pub use rddql_sql::{Lexeme, ParsedStatement, function_names, keywords, lexemes, parse, quoted_name};
}

use rddql_exec::job_error;
