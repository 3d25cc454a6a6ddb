//! Carries out statements. One that changes a table computes all its rows first, so that a failure changes nothing.

use std::sync::Arc;

use rddql_exec::{MemoryTable, Part, Source};
use rddql_expr::{Error, Result};
use rddql_sql::{ColumnDefinition, Parameters, ParsedStatement, Statement, TableInfo};

use crate::catalog::{Opened, Origin, Snapshot};
use crate::query::{Output, Planned};
use crate::write::is_device;
use crate::{Query, Session, WriteOptions, job_error};

/// Planning and lowering recurse over the plan. This much stack, of which only the part in use takes memory, holds
/// the deepest that the binder admits, whatever thread the caller is on.
pub(crate) const STACK_BYTES: usize = 64 << 20;

impl Session {
    /// [`Session::sql`] of a statement from [`parse`](crate::syntax::parse), with values for its parameters.
    pub fn execute(&self, statement: &ParsedStatement, parameters: &Parameters) -> Result<Query> {
        self.execute_in(statement, parameters, self.snapshot())
    }

    pub(crate) fn execute_in(
        &self,
        statement: &ParsedStatement,
        parameters: &Parameters,
        snapshot: Snapshot,
    ) -> Result<Query> {
        stacker::grow(STACK_BYTES, || self.settle(statement, parameters, snapshot))
    }

    pub(crate) fn carry_out(
        &self,
        statement: &ParsedStatement,
        parameters: &Parameters,
        snapshot: &Snapshot,
    ) -> Result<Query> {
        match rddql_sql::bind(statement, parameters, snapshot, &snapshot.settings.planning)? {
            Statement::Query(query) => return plan(query, snapshot, Output::Rows),
            Statement::Explain { query, analyze, format } => {
                return plan(query, snapshot, Output::Explanation { analyze, format });
            }
            Statement::Set { name, value } => self.set(&name, &value)?,
            Statement::Cache { .. } if snapshot.cluster.is_some() => {
                return Err(Error::unsupported("CACHE TABLE on a cluster"));
            }
            Statement::Cache { table } => self.cache(&table, snapshot.open(&table)?)?,
            Statement::Uncache { table } => self.change_tables(|tables| tables.set_cached(&table, None))?,
            Statement::CreateTable { name, if_exists, columns, rows } => {
                if snapshot.tables.admits(&name, false, if_exists)? {
                    let mut table = MemoryTable::new(columns.iter().map(|it| (it.name.clone(), it.ty.clone())));
                    let rows = parts(rows, &columns, snapshot)?;
                    if rows.is_empty() {
                        snapshot.check_settled()?;
                    }
                    table.append(rows)?;
                    self.change_tables(|tables| {
                        tables.create(&name, Origin::Created(table.into(), columns), if_exists)
                    })?;
                }
            }
            Statement::CreateView { name, if_exists, view } => {
                self.change_tables(|tables| tables.create(&name, Origin::View(view), if_exists))?;
            }
            Statement::Insert { table, rows } => {
                let columns = snapshot.open(&table)?.definitions.ok_or_else(|| Error::internal("a read-only table"))?;
                let segments = parts(rows, &columns, snapshot)?;
                self.change_tables(|tables| tables.rows_mut(&table, &columns)?.append(segments))?;
            }
            Statement::Copy { query, target } => {
                let mut options = WriteOptions::default();
                target.options.iter().try_for_each(|(name, value)| options.set(name, value))?;
                if is_device(target.path.as_ref()) {
                    snapshot.check_settled()?;
                }
                plan(query, snapshot, Output::Rows)?.write_with(&target.path, &options)?;
            }
            Statement::Drop { names } => self.change_tables(|tables| {
                names.iter().for_each(|name| tables.remove(name));
                Ok(())
            })?,
        }
        Query::new(Planned::nothing(), Output::Rows, &self.snapshot())
    }

    /// A table that is loaded or created is in memory already.
    fn cache(&self, name: &str, mut opened: Opened) -> Result<()> {
        if opened.definitions.is_some() || matches!(opened.source, Source::Loaded(_)) {
            return Ok(());
        }
        let segments = opened.source.clone().segments(self.context(), opened.columns());
        segments.count().map_err(job_error)?;
        opened.source = Source::Loaded(segments);
        self.change_tables(|tables| tables.set_cached(name, Some(opened)))
    }
}

fn plan(query: rddql_sql::Query, snapshot: &Snapshot, output: Output) -> Result<Query> {
    let query = snapshot.plan(query, output)?;
    snapshot.check_scans(&query.planned.plan).map(|()| query)
}

/// Runs a query whose rows go into a table with these columns.
fn parts(rows: rddql_sql::Query, columns: &[ColumnDefinition], snapshot: &Snapshot) -> Result<Vec<Arc<Part>>> {
    let segments =
        Part::all(&plan(rows, snapshot, Output::Rows)?.lineage, columns.len()).collect().map_err(job_error)?;
    let has_nulls = |position: usize| segments.iter().any(|part| part.statistics[position].nulls != Some(0));
    match columns.iter().enumerate().find(|(position, column)| column.is_required && has_nulls(*position)) {
        Some((_, column)) => {
            Err(Error::data(format_args!("the column \"{}\" is NOT NULL, but gets a NULL", column.name)))
        }
        None => Ok(segments),
    }
}
