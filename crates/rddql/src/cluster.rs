//! SQL on a cluster. There is no physical plan to send: each executor lowers the optimized logical plan again.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use parking_lot::Mutex;
use rddql_exec::{BATCHES, Source, Sources};
use rddql_expr::{Batch, ColumnStatistics, Error, Result, Type};
use rddql_formats::{Draft, FolderWriter, Scan, Split, Table, WriteOptions};
use rddql_rdd::{Assignment, Block, Codec, Context, JoinStrategy, Rdd};
use rddql_sql::Plan;
use serde::{Deserialize, Serialize};

use crate::catalog::Snapshot;
use crate::job_error;
use crate::statement::STACK_BYTES;
use crate::write::drafts;

/// All that a lineage is built from.
#[derive(Serialize, Deserialize)]
struct Program {
    plan: Plan,
    is_partitioned: bool,
    tables: Tables,
    folder: Option<Folder>,
}

/// Where and how the rows are written, in place of being collected.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Folder {
    pub columns: Vec<(String, Type)>,
    pub options: WriteOptions,
    pub staging: PathBuf,
}

impl Folder {
    fn write(&self, rows: &Rdd<Batch>) -> Result<Rdd<Draft>> {
        let writer = Arc::new(FolderWriter::new(&self.columns, &self.options)?);
        Ok(drafts(rows, writer, &self.staging).collected(Codec::SERDE))
    }
}

impl Snapshot {
    /// The lineage of a plan, whose rows come to this process.
    pub fn lower(&self, plan: &Plan) -> Result<Rdd<Batch>> {
        Ok(self.lower_anywhere(plan, None)?.collected(BATCHES))
    }

    /// The lineage that writes the rows of a plan where they are computed.
    pub fn lower_into(&self, plan: &Plan, folder: &Folder) -> Result<Rdd<Draft>> {
        folder.write(&self.lower_anywhere(plan, Some(folder))?)
    }

    fn lower_anywhere(&self, plan: &Plan, folder: Option<&Folder>) -> Result<Rdd<Batch>> {
        let context = match &self.cluster {
            Some(cluster) if let Some(program) = self.program(plan, folder)? => {
                self.context.on_cluster(cluster.clone(), program).map_err(job_error)?
            }
            _ => self.context.clone(),
        };
        rddql_exec::lower(plan, self, &context, self.settings.join_strategy)
    }

    /// What executors need, unless the plan reads nothing but this process's memory.
    fn program(&self, plan: &Plan, folder: Option<&Folder>) -> Result<Option<Vec<u8>>> {
        let describe = |name: &String| match self.source(name)? {
            Source::Stored(table) => {
                let described =
                    Described { columns: table.columns().into(), rows: table.rows(), recipe: table.recipe() };
                Ok((name.clone(), Arc::new(described)))
            }
            Source::Loaded(_) | Source::Computed(_) => Err(Error::unsupported("an RDD as a table on a cluster")),
        };
        let tables: HashMap<_, _> = scanned(plan).unique().map(describe).try_collect()?;
        let reads_files = |plan| scanned(plan).any(|name| tables[name].recipe.is_some());
        if plan.nodes().any(|node| matches!(node, Plan::Recursive { step, .. } if reads_files(step))) {
            return Err(Error::unsupported("on a cluster, a recursive query whose step reads files"));
        }
        if !reads_files(plan) && !plan.nodes().any(|node| matches!(node, Plan::Series { .. })) {
            return Ok(None);
        }
        let is_partitioned = self.settings.join_strategy == JoinStrategy::Partitioned;
        let program = Program { plan: plan.clone(), is_partitioned, tables: Tables(tables), folder: folder.cloned() };
        // Closures are all that a plan can hold and not write.
        postcard::to_stdvec(&program)
            .map(Some)
            .map_err(|_| Error::unsupported("a function defined in Rust on a cluster"))
    }
}

fn scanned(plan: &Plan) -> impl Iterator<Item = &String> {
    plan.nodes().filter_map(|node| if let Plan::Scan(scan) = node { Some(&scan.table) } else { None })
}

/// Runs one task on an executor of a [`Cluster`](crate::rdd::Cluster), and gives its blocks.
pub fn run_task(assignment: Assignment) -> Result<impl Iterator<Item = Result<Block>> + Send + use<>> {
    let build = |program: &[u8], context: &Context| {
        let Program { plan, is_partitioned, tables, folder } = postcard::from_bytes(program)?;
        OPENED.lock().retain(|recipe, _| tables.0.values().any(|table| table.recipe.as_ref() == Some(recipe)));
        let strategy = if is_partitioned { JoinStrategy::Partitioned } else { JoinStrategy::Streamed };
        let rows = rddql_exec::lower(&plan, &tables, context, strategy)?;
        match folder {
            Some(folder) => drop(folder.write(&rows)?),
            None => drop(rows.collected(BATCHES)),
        }
        Ok(())
    };
    let blocks = stacker::grow(STACK_BYTES, || rddql_rdd::catching_panics(|| assignment.run(build)));
    Ok(blocks.map_err(job_error)?.map(|block| block.map_err(job_error)))
}

/// The tables of the latest program, by their recipes, so that only an executor's first task reads their footers.
static OPENED: LazyLock<Mutex<ByRecipe>> = LazyLock::new(Mutex::default);

type ByRecipe = HashMap<Vec<u8>, Arc<dyn Table>>;

#[derive(Serialize, Deserialize)]
struct Tables(HashMap<String, Arc<Described>>);

impl Sources for Tables {
    fn source(&self, table: &str) -> Result<Source> {
        Ok(Source::Stored(self.0[table].clone()))
    }
}

/// A table as an executor knows it. It is opened only by a task that reads it.
#[derive(Serialize, Deserialize)]
struct Described {
    columns: Vec<(String, Type)>,
    rows: u64,
    /// `None` for a table in the driver's memory.
    recipe: Option<Vec<u8>>,
}

impl Table for Described {
    fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn statistics(&self, _: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    fn splits(self: Arc<Self>, scan: &Arc<Scan>, threads: usize) -> Result<Vec<Box<dyn Split>>> {
        let recipe = self.recipe.as_ref().ok_or_else(|| Error::internal("an executor was given the driver's table"))?;
        let known = OPENED.lock().get(recipe).cloned();
        let table = known.map_or_else(|| rddql_formats::reopen(recipe), Ok)?;
        OPENED.lock().insert(recipe.clone(), table.clone());
        table.splits(scan, threads)
    }

    fn recipe(&self) -> Option<Vec<u8>> {
        self.recipe.clone()
    }
}
