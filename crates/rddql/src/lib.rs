//! A SQL analytics engine that runs queries as RDD lineage over Arrow batches.
//!
//! ```
//! let session = rddql::Session::new()?;
//! session.register_tpch(0.01)?;
//! let batches = session.sql("SELECT n_name FROM nation WHERE n_regionkey = 2")?.collect()?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 5);
//! # Ok::<(), rddql::Error>(())
//! ```

mod catalog;
mod query;
mod session;
mod settings;
mod statement;

pub use arrow;
pub use query::Query;
pub use rddql_expr::{Error, Position, Result, Span, Type, Value};
pub use rddql_rdd as rdd;
pub use rddql_sql::Parameter;
pub use session::{Session, SessionBuilder};

use rddql_exec::job_error;
