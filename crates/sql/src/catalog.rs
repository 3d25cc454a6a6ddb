//! What the planner may ask about tables. It opens no file itself.

use std::sync::Arc;

use rddql_expr::{ColumnStatistics, Result, Type};

/// The tables that a statement can name.
pub trait Catalog {
    /// The table with this name, in any letter case, or `None` if there is none.
    fn table(&self, name: &str) -> Result<Option<Arc<dyn TableInfo>>>;

    /// Every table's name, to suggest one for a misspelling.
    fn table_names(&self) -> Vec<String>;
}

/// The schema and statistics of one table.
pub trait TableInfo: Send + Sync {
    /// The name and type of each column.
    fn columns(&self) -> &[(String, Type)];

    /// About how many rows there are.
    fn rows(&self) -> u64;

    /// What is known of one column. The first call for it may read a little of the table.
    fn statistics(&self, column: usize) -> ColumnStatistics;
}
