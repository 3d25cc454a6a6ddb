//! The entry point: tables, settings, and the threads that run queries.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::{Mutex, RwLock};
use rddql_expr::function::UserFunction;
use rddql_expr::{Error, Result, Type};
use rddql_rdd::{Cluster, Config, Context, Faults};
use rddql_sql::{Catalog, Parameters, TableInfo, quoted_name};

use crate::catalog::{Origin, Snapshot, Tables};
use crate::query::{Output, Planned};
use crate::settings::Settings;
use crate::{Query, job_error};

/// Tables and settings, with the threads and memory that their queries share. Clones are the same session.
#[derive(Clone)]
pub struct Session {
    context: Context,
    cluster: Option<Arc<dyn Cluster>>,
    state: Arc<RwLock<State>>,
    pub(crate) warnings: Arc<Mutex<Vec<String>>>,
}

#[derive(Default)]
struct State {
    tables: Arc<Tables>,
    settings: Settings,
}

/// Chooses the resources of a [`Session`].
pub struct SessionBuilder(Config, Option<Arc<dyn Cluster>>);

impl SessionBuilder {
    /// How many threads run queries. The default, which zero also gives, is one for each core.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self(Config { threads: if threads == 0 { self.0.threads } else { threads }, ..self.0 }, self.1)
    }

    /// The most bytes that queries keep in memory. The default is 80% of what the machine or container allows.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self(Config { memory_limit: bytes, ..self.0 }, self.1)
    }

    /// Where to spill what does not fit. The default is the system's temporary folder.
    #[must_use]
    pub fn temp_dir(self, folder: impl AsRef<Path>) -> Self {
        Self(Config { temp_dir: folder.as_ref().into(), ..self.0 }, self.1)
    }

    /// Fails tasks and loses blocks on purpose, to test that the answers stay the same.
    #[must_use]
    pub fn inject_faults(self, faults: Faults) -> Self {
        Self(Config { faults: Some(faults), ..self.0 }, self.1)
    }

    /// Has a cluster run the stages of queries, whose executors call [`run_task`](crate::run_task).
    #[must_use]
    pub fn cluster(self, cluster: Arc<dyn Cluster>) -> Self {
        Self(self.0, Some(cluster))
    }

    /// Starts the session's threads.
    pub fn build(self) -> Result<Session> {
        Ok(Session {
            context: Context::new(self.0).map_err(job_error)?,
            cluster: self.1,
            state: Arc::default(),
            warnings: Arc::default(),
        })
    }
}

fn default_memory_limit() -> usize {
    let Ok(mut system) = sysinfo::System::new() else { return usize::MAX };
    system.refresh_memory();
    let allowed = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    usize::try_from(allowed / 5 * 4).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX)
}

impl Session {
    /// A session with no tables that uses every core.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Chooses the threads, the memory limit or where to spill.
    pub fn builder() -> SessionBuilder {
        SessionBuilder(Config { memory_limit: default_memory_limit(), ..Config::default() }, None)
    }

    /// The context that this session's RDDs run in.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Names the table in a file, a folder, or the files that match a glob. It is opened when it is used.
    pub fn register_path(&self, name: &str, path: impl AsRef<Path>) -> Result<()> {
        self.change_tables(|tables| tables.register(name, Origin::Path(path.as_ref().into())))
    }

    /// Registers a file under its stem, or each data file and sub-folder of a folder under theirs.
    /// The path `-` makes standard input the table `stdin`.
    pub fn attach(&self, path: impl AsRef<Path>) -> Result<()> {
        let found = rddql_formats::discover(path.as_ref())?;
        self.change_tables(|tables| {
            found.into_iter().try_for_each(|(name, path)| tables.register(&name, Origin::Path(path)))
        })
    }

    /// Registers the eight TPC-H tables at a scale factor. Their rows are generated as they are read.
    pub fn register_tpch(&self, scale: f64) -> Result<()> {
        let generated = rddql_formats::tpch_tables(scale)?;
        self.change_tables(|tables| {
            generated.into_iter().try_for_each(|(name, table)| tables.register(&name, Origin::Generated(table)))
        })
    }

    /// Forgets a table or view, if there is one of this name.
    pub fn unregister(&self, name: &str) {
        Arc::make_mut(&mut self.state.write().tables).remove(name);
    }

    /// The name of every table and view, in order.
    pub fn table_names(&self) -> Vec<String> {
        self.snapshot().table_names()
    }

    /// The name and type of each column of a table, a view or a file.
    pub fn columns_of(&self, table: &str) -> Result<Vec<(String, Type)>> {
        let snapshot = self.snapshot();
        match snapshot.view(table) {
            Some(_) => Ok(self.sql(&format!("FROM {}", quoted_name(table)))?.columns().to_vec()),
            None => Ok(snapshot.open(table)?.columns().to_vec()),
        }
    }

    /// Plans one statement. A query runs when its result is asked for; any other statement has run on return.
    /// One with parameters waits for [`Query::bind`].
    pub fn sql(&self, sql: &str) -> Result<Query> {
        match rddql_sql::parse(sql).collect::<Result<Vec<_>>>()?.into_iter().exactly_one() {
            Ok(statement) if !statement.parameters().is_empty() => Query::unbound(self, statement),
            Ok(statement) => self.execute(&statement, &Parameters::default()),
            Err(statements) => Err(Error::invalid(format_args!("expected one statement, not {}", statements.count()))),
        }
    }

    /// [`Session::sql`] of each statement of a script, one at each step of the iterator.
    pub fn script(&self, sql: &str) -> impl Iterator<Item = Result<Query>> + use<> {
        let session = self.clone();
        rddql_sql::parse(sql).map(move |statement| session.execute(&statement?, &Parameters::default()))
    }

    /// The query that [`Query::to_bytes`] gave, over this session's tables of the same names.
    pub fn query_from_bytes(&self, bytes: &[u8]) -> Result<Query> {
        Query::new(Planned::from_bytes(bytes)?, Output::Rows, &self.snapshot())
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let state = self.state.read();
        Snapshot::new(state.tables.clone(), state.settings, self.context.clone(), self.cluster.clone())
    }

    pub(crate) fn add_function(&self, function: UserFunction) {
        Arc::make_mut(&mut self.state.write().tables).functions.insert(function.name.clone(), Arc::new(function));
    }

    pub(crate) fn set(&self, name: &str, value: &str) -> Result<()> {
        self.state.write().settings.set(name, value)
    }

    /// Makes all of a change or none, and leaves running statements their tables.
    pub(crate) fn change_tables(&self, change: impl FnOnce(&mut Tables) -> Result<()>) -> Result<()> {
        let mut state = self.state.write();
        let mut tables = Tables::clone(&state.tables);
        change(&mut tables)?;
        state.tables = Arc::new(tables);
        Ok(())
    }
}
