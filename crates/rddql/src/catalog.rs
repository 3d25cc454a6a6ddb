//! The tables of a session, and one statement's view of them.
//!
//! Files are opened by each statement that names them, so a statement sees them as they are now, and a bad file
//! troubles only the statements that read it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rddql_exec::{Source, Sources};
use rddql_expr::{ColumnStatistics, Error, Result, Type};
use rddql_formats::Table;
use rddql_sql::{Catalog, TableInfo};

/// Where a named table's rows are kept.
#[derive(Clone)]
pub(crate) enum Origin {
    Path(PathBuf),
    Generated(Arc<dyn Table>),
}

#[derive(Clone)]
struct Entry {
    name: String,
    origin: Origin,
    /// What `CACHE TABLE` loaded.
    cached: Option<Opened>,
}

/// A table's description, with where its rows are read from.
#[derive(Clone)]
pub(crate) struct Opened {
    pub table: Arc<dyn Table>,
    pub source: Source,
}

/// The tables by their lower-case names.
#[derive(Clone, Default)]
pub(crate) struct Tables(BTreeMap<String, Entry>);

impl Tables {
    pub fn register(&mut self, name: &str, origin: Origin) -> Result<()> {
        if let Some(known) = self.0.get(&name.to_lowercase()) {
            let [old, new] = [&known.origin, &origin].map(|origin| match origin {
                Origin::Path(path) => path.display().to_string(),
                Origin::Generated(_) => "the built-in TPC-H table".into(),
            });
            return Err(Error::invalid(format_args!("{old} and {new} would both be the table \"{name}\"")));
        }
        self.0.insert(name.to_lowercase(), Entry { name: name.into(), origin, cached: None });
        Ok(())
    }

    pub fn set_cached(&mut self, name: &str, cached: Option<Opened>) -> Result<()> {
        let unnamed = || Error::invalid(format_args!("only a named table can be cached, and \"{name}\" is a path"));
        self.0.get_mut(&name.to_lowercase()).ok_or_else(unnamed)?.cached = cached;
        Ok(())
    }
}

/// The tables as they were when a statement began. It opens each at most once.
pub(crate) struct Snapshot {
    tables: Arc<Tables>,
    opened: Mutex<HashMap<String, Opened>>,
}

impl Snapshot {
    pub fn new(tables: Arc<Tables>) -> Self {
        Self { tables, opened: Mutex::default() }
    }

    /// The table with this name, or else at this path.
    fn find(&self, name: &str) -> Result<Option<Opened>> {
        let entry = self.tables.0.get(&name.to_lowercase());
        let key = entry.map_or(name, |entry| &entry.name);
        let mut opened = self.opened.lock();
        if let Some(known) = entry.and_then(|entry| entry.cached.as_ref()).or(opened.get(key)) {
            return Ok(Some(known.clone()));
        }
        let table = match entry.map(|entry| &entry.origin) {
            Some(Origin::Generated(table)) => table.clone(),
            Some(Origin::Path(path)) => rddql_formats::open(path)?,
            None if name.contains(['.', '/', '\\', '*']) => rddql_formats::open(Path::new(name))?,
            None => return Ok(None),
        };
        Ok(Some(opened.entry(key.into()).or_insert(Opened { source: Source::Stored(table.clone()), table }).clone()))
    }

    pub fn open(&self, name: &str) -> Result<Opened> {
        self.find(name)?.ok_or_else(|| Error::invalid(format_args!("unknown table \"{name}\"")))
    }
}

impl Catalog for Snapshot {
    fn table(&self, name: &str) -> Result<Option<Arc<dyn TableInfo>>> {
        Ok(self.find(name)?.map(|opened| Arc::new(opened) as _))
    }

    fn table_names(&self) -> Vec<String> {
        self.tables.0.values().map(|entry| entry.name.clone()).collect()
    }
}

impl Sources for Snapshot {
    fn source(&self, table: &str) -> Result<Source> {
        Ok(self.open(table)?.source)
    }
}

impl TableInfo for Opened {
    fn columns(&self) -> &[(String, Type)] {
        self.table.columns()
    }

    fn rows(&self) -> u64 {
        self.table.rows()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        self.table.statistics(column)
    }
}
