//! The tables of a session, and one statement's view of them.
//!
//! Files are opened by each statement that names them, so a statement sees them as they are now, and a bad file
//! troubles only the statements that read it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use rddql_exec::{MemoryTable, Source, Sources};
use rddql_expr::function::UserFunction;
use rddql_expr::{Batch, ColumnStatistics, Error, Result, Type, Value, closest};
use rddql_formats::{FileFormat, FileTable, Host, ReadOptions, Table};
use rddql_rdd::{Cluster, Context, Rdd};
use rddql_sql::{Catalog, ColumnDefinition, FileCall, IfExists, Plan, TableInfo, View};

use crate::Query;
use crate::files::FileHost;
use crate::query::{Output, Planned};
use crate::settings::Settings;

/// An RDD is taken to be large, so that a join streams it past a table that is known to be smaller.
const ASSUMED_ROWS: u64 = 10_000_000;

/// Where a named table's rows are kept.
#[derive(Clone)]
pub(crate) enum Origin {
    Path(PathBuf),
    Generated(Arc<dyn Table>),
    /// Made by `CREATE TABLE`. The definitions are shared by all its versions, and by no other table.
    Created(Arc<MemoryTable>, Arc<[ColumnDefinition]>),
    View(View),
    Rdd(Rdd<Batch>, Arc<[(String, Type)]>),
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
    columns: Arc<[(String, Type)]>,
    /// What knows its size and statistics, if anything does.
    table: Option<Arc<dyn Table>>,
    files: Option<Arc<FileTable>>,
    pub source: Source,
    pub definitions: Option<Arc<[ColumnDefinition]>>,
}

impl Opened {
    fn stored(table: Arc<dyn Table>) -> Self {
        let (columns, source) = (table.columns().into(), Source::Stored(table.clone()));
        Self { columns, table: Some(table), files: None, source, definitions: None }
    }

    fn files(table: Arc<FileTable>) -> Self {
        Self { files: Some(table.clone()), ..Self::stored(table) }
    }
}

/// The tables and the user's functions, by their lower-case names.
#[derive(Clone, Default)]
pub(crate) struct Tables {
    entries: BTreeMap<String, Entry>,
    pub functions: HashMap<String, Arc<UserFunction>>,
}

impl Tables {
    pub fn register(&mut self, name: &str, origin: Origin) -> Result<()> {
        if let Some(known) = self.entries.get(&name.to_lowercase()) {
            let [old, new] = [&known.origin, &origin].map(|origin| match origin {
                Origin::Path(path) => path.display().to_string(),
                Origin::Generated(_) => "a built-in or registered table".into(),
                Origin::Rdd(..) => "an RDD".into(),
                Origin::Created(..) => "a created table".into(),
                Origin::View(_) => "a view".into(),
            });
            return Err(Error::invalid(format_args!("{old} and {new} would both be the table \"{name}\"")));
        }
        self.entries.insert(name.to_lowercase(), Entry { name: name.into(), origin, cached: None });
        Ok(())
    }

    /// Whether `CREATE` should go on to make a table or view of this name.
    pub fn admits(&self, name: &str, is_view: bool, if_exists: IfExists) -> Result<bool> {
        let Some(known) = self.entries.get(&name.to_lowercase()) else { return Ok(true) };
        let is_same_kind = matches!(known.origin, Origin::View(_)) == is_view;
        let kind = if is_view == is_same_kind { "view" } else { "table" };
        let hint = match if_exists {
            IfExists::Keep => return Ok(false),
            IfExists::Replace if is_same_kind => return Ok(true),
            IfExists::Fail if is_same_kind => "use CREATE OR REPLACE".to_string(),
            _ => format!("use DROP {} first", kind.to_uppercase()),
        };
        Err(Error::invalid(format_args!("the {kind} \"{}\" already exists", known.name)).with_hint(hint))
    }

    pub fn create(&mut self, name: &str, origin: Origin, if_exists: IfExists) -> Result<()> {
        if self.admits(name, matches!(origin, Origin::View(_)), if_exists)? {
            self.entries.insert(name.to_lowercase(), Entry { name: name.into(), origin, cached: None });
        }
        Ok(())
    }

    /// Forgets a name. No file is touched.
    pub fn remove(&mut self, name: &str) {
        self.entries.remove(&name.to_lowercase());
    }

    /// The rows of a created table, if it is still the one that has these definitions.
    pub fn rows_mut(&mut self, name: &str, definitions: &Arc<[ColumnDefinition]>) -> Result<&mut MemoryTable> {
        match self.entries.get_mut(&name.to_lowercase()).map(|entry| &mut entry.origin) {
            Some(Origin::Created(table, own)) if Arc::ptr_eq(own, definitions) => Ok(Arc::make_mut(table)),
            _ => Err(Error::invalid(format_args!("the table \"{name}\" was dropped while the statement ran"))),
        }
    }

    pub fn set_cached(&mut self, name: &str, cached: Option<Opened>) -> Result<()> {
        let unnamed = || Error::invalid(format_args!("only a named table can be cached, and \"{name}\" is a path"));
        self.entries.get_mut(&name.to_lowercase()).ok_or_else(unnamed)?.cached = cached;
        Ok(())
    }
}

/// The tables and settings as they were when a statement began. It opens each table at most once.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub tables: Arc<Tables>,
    pub settings: Settings,
    pub context: Context,
    pub cluster: Option<Arc<dyn Cluster>>,
    opened: Arc<Mutex<HashMap<String, Opened>>>,
    /// The columns that the statement reads of each table.
    pub scanned: Arc<Mutex<HashMap<String, BTreeSet<usize>>>>,
}

impl Snapshot {
    pub fn new(tables: Arc<Tables>, settings: Settings, context: Context, cluster: Option<Arc<dyn Cluster>>) -> Self {
        Self { tables, settings, context, cluster, opened: Arc::default(), scanned: Arc::default() }
    }

    /// Optimizes a query and builds its lineage.
    pub fn plan(&self, query: rddql_sql::Query, output: Output) -> Result<Query> {
        let plan = rddql_sql::optimize(query.plan, self, &self.settings.planning)?;
        Query::new(Planned { plan, names: query.names }, output, self)
    }

    /// A table's name as it was registered.
    pub fn key<'a>(&'a self, name: &'a str) -> &'a str {
        self.tables.entries.get(&name.to_lowercase()).map_or(name, |entry| &entry.name)
    }

    /// The tables that the statement has opened from files, by name.
    pub fn files(&self) -> Vec<(String, Arc<FileTable>)> {
        let opened = self.opened.lock();
        let files = opened.iter().filter_map(|(name, opened)| Some((name.clone(), opened.files.clone()?)));
        files.sorted_by(|a, b| a.0.cmp(&b.0)).collect()
    }

    /// The same tables, with the types that all their values have.
    pub fn inferred(&self, host: &dyn Host) -> Result<Self> {
        let mut opened = self.opened.lock().clone();
        for (name, table) in self.files() {
            opened.insert(name, Opened::files(table.inferred(host)?));
        }
        Ok(Self { opened: Arc::new(opened.into()), scanned: Arc::default(), ..self.clone() })
    }

    /// The table with this name, or else at this path.
    fn find(&self, name: &str) -> Result<Option<Opened>> {
        let entry = self.tables.entries.get(&name.to_lowercase());
        let (key, mut opened) = (self.key(name), self.opened.lock());
        if let Some(known) = entry.and_then(|entry| entry.cached.as_ref()).or(opened.get(key)) {
            return Ok(Some(known.clone()));
        }
        let mut open_path = |path: PathBuf| {
            let table = FileTable::open(&[path], ReadOptions::default(), &FileHost::new(&self.context))?;
            Ok(Some(opened.entry(key.into()).or_insert(Opened::files(table.into())).clone()))
        };
        let mut definitions = None;
        let table = match entry.map(|entry| &entry.origin) {
            Some(Origin::Created(table, own)) => {
                definitions = Some(own.clone());
                table.clone()
            }
            Some(Origin::View(_)) => return Ok(None),
            Some(Origin::Rdd(rows, columns)) => {
                return Ok(Some(Opened {
                    columns: columns.clone(),
                    table: None,
                    files: None,
                    source: Source::Computed(rows.clone()),
                    definitions,
                }));
            }
            Some(Origin::Generated(table)) => table.clone(),
            Some(Origin::Path(path)) => return open_path(path.clone()),
            None if name.contains(['.', '/', '\\', '*']) || name == "-" => return open_path(name.into()),
            None => return Ok(None),
        };
        let table = Opened { definitions, ..Opened::stored(table) };
        Ok(Some(opened.entry(key.into()).or_insert(table).clone()))
    }

    pub fn open(&self, name: &str) -> Result<Opened> {
        let hint = || closest(name, self.table_names()).map(|known| format!("did you mean \"{known}\"?"));
        self.find(name)?.ok_or_else(|| Error::invalid(format_args!("unknown table \"{name}\"")).with_hint(hint()))
    }
}

impl Catalog for Snapshot {
    fn table(&self, name: &str) -> Result<Option<Arc<dyn TableInfo>>> {
        Ok(self.find(name)?.map(|opened| Arc::new(opened) as _))
    }

    fn open_files(&self, name: &str, call: &FileCall) -> Result<()> {
        if !self.opened.lock().contains_key(name) {
            let format = FileFormat::named(call.format).ok_or_else(|| Error::internal("an unknown format"))?;
            let (options, paths) =
                (ReadOptions::new(format, &call.options, &call.types)?, call.paths.iter().map_into().collect_vec());
            let table = FileTable::open(&paths, options, &FileHost::new(&self.context))?;
            self.opened.lock().insert(name.into(), Opened::files(table.into()));
        }
        Ok(())
    }

    fn view(&self, name: &str) -> Option<View> {
        if let Origin::View(view) = &self.tables.entries.get(&name.to_lowercase())?.origin {
            Some(view.clone())
        } else {
            None
        }
    }

    fn function(&self, name: &str) -> Option<Arc<UserFunction>> {
        self.tables.functions.get(name).cloned()
    }

    fn evaluate(&self, plan: Plan) -> Result<Vec<Vec<Value>>> {
        self.plan(rddql_sql::Query { plan, names: Vec::new() }, Output::Rows)?.rows()?.collect()
    }

    fn table_names(&self) -> Vec<String> {
        self.tables.entries.values().map(|entry| entry.name.clone()).collect()
    }
}

impl Sources for Snapshot {
    fn source(&self, table: &str) -> Result<Source> {
        Ok(self.open(table)?.source)
    }
}

impl TableInfo for Opened {
    fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.table.as_ref().map_or(ASSUMED_ROWS, |table| table.rows())
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        self.table.as_ref().map(|table| table.statistics(column)).unwrap_or_default()
    }

    fn definitions(&self) -> Option<&[ColumnDefinition]> {
        self.definitions.as_deref()
    }
}
