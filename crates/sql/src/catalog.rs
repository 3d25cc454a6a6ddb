//! What the planner may ask about tables. It opens no file itself.

use std::sync::Arc;

use rddql_expr::function::UserFunction;
use rddql_expr::{ColumnStatistics, Error, Result, Type, Value};
use sqlparser::ast;

use crate::Plan;

/// The tables that a statement can name.
pub trait Catalog {
    /// The table with this name, in any letter case, or `None` if there is none.
    fn table(&self, name: &str) -> Result<Option<Arc<dyn TableInfo>>>;

    /// Opens some files as the table `name`, for this statement.
    fn open_files(&self, _name: &str, _call: &FileCall) -> Result<()> {
        Err(Error::unsupported("reading files"))
    }

    /// The view with this name, in any letter case.
    fn view(&self, name: &str) -> Option<View>;

    /// The name of every table and view.
    fn table_names(&self) -> Vec<String>;

    /// The function that the user has defined under this lower-case name.
    fn function(&self, _name: &str) -> Option<Arc<UserFunction>> {
        None
    }

    /// Runs a small query that the shape of a plan depends on, such as the values of a `PIVOT`.
    fn evaluate(&self, plan: Plan) -> Result<Vec<Vec<Value>>>;
}

/// A call of `read_csv` or its like.
pub struct FileCall {
    /// `parquet`, `csv`, `json` or `arrow`.
    pub format: &'static str,
    pub paths: Vec<String>,
    /// Each name is in lower case.
    pub options: Vec<(String, Value)>,
    /// The declared types of columns: by name, or by position where the name is empty.
    pub types: Vec<(String, Type)>,
}

/// The schema and statistics of one table.
pub trait TableInfo: Send + Sync {
    /// The name and type of each column.
    fn columns(&self) -> &[(String, Type)];

    /// About how many rows there are.
    fn rows(&self) -> u64;

    /// What is known of one column. The first call for it may read a little of the table.
    fn statistics(&self, column: usize) -> ColumnStatistics;

    /// The columns as `CREATE TABLE` defined them. Only a table that has these takes `INSERT`.
    fn definitions(&self) -> Option<&[ColumnDefinition]> {
        None
    }
}

/// One column of `CREATE TABLE`.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDefinition {
    pub name: String,
    pub ty: Type,
    /// `NOT NULL`.
    pub is_required: bool,
    pub(crate) default: Option<Arc<ast::Expr>>,
}

impl ColumnDefinition {
    pub(crate) fn new(name: String, ty: Type) -> Self {
        Self { name, ty, is_required: false, default: None }
    }
}

/// A stored query. Each use binds it anew, to the tables as they then are.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub(crate) query: Arc<ast::Query>,
    /// New names for its first columns.
    pub(crate) names: Vec<String>,
}
