//! A planned statement, and the ways to get its result.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use itertools::Itertools;
use rddql_expr::{Batch, Column, Error, Result, Type, Value};
use rddql_formats::Draft;
use rddql_rdd::{Cancellation, Rdd, Stages};
use rddql_sql::{ExplainFormat, Parameter, Parameters, ParsedStatement, Plan};

use crate::batches::to_arrow;
use crate::catalog::Snapshot;
use crate::cluster::Folder;
use crate::explain::{Explanation, Run};
use crate::provisional::Provisional;
use crate::{Session, job_error};

/// An optimized plan with the names of its columns: all that another process needs to build the same lineage.
pub(crate) struct Planned {
    pub plan: Plan,
    pub names: Vec<String>,
}

impl Planned {
    /// The result of a statement that is not a query.
    pub fn nothing() -> Self {
        Self { plan: Plan::Values { fields: Vec::new(), rows: Vec::new() }, names: Vec::new() }
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let unreadable = |_| Error::invalid("the bytes are not a plan from this version of rddql");
        postcard::from_bytes(bytes).map(|(plan, names)| Self { plan, names }).map_err(unreadable)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Output {
    Rows,
    Explanation { analyze: bool, format: ExplainFormat },
}

/// A statement that is ready to run. Nothing is computed until its result is asked for.
///
/// The types of CSV and JSON files rest on a sample at first. Asking for the columns of a query over such files may
/// therefore run it; [`Query::collect`] and [`Query::write`] need no such step.
#[derive(Clone)]
pub struct Query {
    pub(crate) planned: Arc<Planned>,
    pub(crate) output: Output,
    pub(crate) columns: Vec<(String, Type)>,
    pub(crate) lineage: Rdd<Batch>,
    pub(crate) snapshot: Snapshot,
    pub(crate) cancellation: Cancellation,
    /// A statement with parameters, which is planned once they have values.
    pub(crate) unbound: Option<(Session, Arc<ParsedStatement>)>,
    pub(crate) provisional: Option<Arc<Provisional>>,
    /// The rows, if it has run to settle its types.
    pub(crate) held: Option<Rdd<Batch>>,
}

impl Query {
    pub(crate) fn new(planned: Planned, output: Output, snapshot: &Snapshot) -> Result<Self> {
        let columns = match output {
            Output::Rows => {
                planned.names.iter().cloned().zip(planned.plan.fields().into_iter().map(|field| field.ty)).collect()
            }
            Output::Explanation { .. } => vec![("plan".into(), Type::Text)],
        };
        let lineage = snapshot.lower(&planned.plan)?;
        let (snapshot, cancellation) = (snapshot.clone(), Cancellation::default());
        let planned = Arc::new(planned);
        Ok(Self {
            planned,
            output,
            columns,
            lineage,
            snapshot,
            cancellation,
            unbound: None,
            provisional: None,
            held: None,
        })
    }

    pub(crate) fn unbound(session: &Session, statement: ParsedStatement) -> Result<Self> {
        let unbound = Some((session.clone(), Arc::new(statement)));
        Ok(Self { unbound, ..Self::new(Planned::nothing(), Output::Rows, &session.snapshot())? })
    }

    /// The statement with these values for `$1`, `$2` and so on, or for each `?` in turn. It can be bound many times.
    ///
    /// ```
    /// let query = rddql::Session::new()?.sql("SELECT $1 + $2")?;
    /// assert_eq!(query.bind([1, 2])?.rows()?.next().unwrap()?, [rddql::Value::Int(3)]);
    /// # Ok::<(), rddql::Error>(())
    /// ```
    pub fn bind(&self, values: impl IntoIterator<Item = impl Into<Parameter>>) -> Result<Self> {
        self.bind_to(&Parameters::positional(values))
    }

    /// [`Query::bind`] for parameters with names, such as `$city`.
    pub fn bind_named(
        &self,
        values: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Parameter>)>,
    ) -> Result<Self> {
        self.bind_to(&Parameters::named(values))
    }

    fn bind_to(&self, parameters: &Parameters) -> Result<Self> {
        let (session, statement) =
            self.unbound.as_ref().ok_or_else(|| Error::invalid("there is no parameter to bind"))?;
        session.execute(statement, parameters)
    }

    fn check_bound(&self) -> Result<()> {
        let unbound = || Error::invalid("the statement's parameters have no values").with_hint("call bind".to_string());
        self.unbound.as_ref().map_or(Ok(()), |_| Err(unbound()))
    }

    /// The name and type of each column. A statement that gives no result, such as `SET`, has none.
    pub fn columns(&self) -> &[(String, Type)] {
        &self.settled_or_current().columns
    }

    /// Whether it has any columns.
    pub fn has_result(&self) -> bool {
        !self.columns.is_empty()
    }

    /// The schema of the result's batches.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(
            self.columns().iter().map(|(name, ty)| Field::new(name, ty.to_arrow(), true)).collect_vec(),
        ))
    }

    /// Whether the statement is an `EXPLAIN`, whose rows are the lines of a text.
    pub fn is_explanation(&self) -> bool {
        matches!(self.output, Output::Explanation { .. })
    }

    /// Whether the statement is an `EXPLAIN` in JSON, DOT or HTML, whose lines mean something only together.
    pub fn is_document(&self) -> bool {
        matches!(self.output, Output::Explanation { format, .. } if format != ExplainFormat::Text)
    }

    /// Runs the query, a few batches ahead of the reader. Dropping the iterator stops it.
    pub fn stream(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let (batches, schema, columns) = (self.batches()?, self.schema(), self.columns().to_vec());
        Ok(batches.map(move |batch| to_arrow(&batch?, &columns, &schema)))
    }

    /// Runs the query and keeps the whole result.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        self.attempt(|query| query.stream()?.collect())
    }

    /// Runs the query, and gives the values of one row at a time.
    pub fn rows(&self) -> Result<impl Iterator<Item = Result<Vec<Value>>> + Send + use<>> {
        let rows = |batch: Batch| {
            let columns = batch.columns().iter().map(|column| Ok(column.values()?.into_iter()));
            let mut columns = columns.collect::<Result<Vec<_>>>()?;
            Ok((0..batch.len()).map(move |_| columns.iter_mut().flat_map(Iterator::next).collect()))
        };
        Ok(self.batches()?.map(move |batch| batch.and_then(rows)).flatten_ok())
    }

    /// A handle that stops this query from another thread.
    pub fn cancellation(&self) -> Cancellation {
        self.cancellation.clone()
    }

    /// About how much of the work is done, from 0 to 1. Another thread may ask while the query runs.
    pub fn progress(&self) -> f64 {
        self.stages().progress()
    }

    /// The logical plan, then the lineage by stage, as `EXPLAIN` shows them.
    pub fn explain(&self) -> String {
        Explanation { plan: &self.current().planned.plan, stages: self.stages(), run: None }.render(ExplainFormat::Text)
    }

    /// The whole text that an `EXPLAIN` statement asks for. With `ANALYZE`, this runs the query.
    pub fn explanation(&self) -> Result<String> {
        let Output::Explanation { analyze, format } = self.output else { return Ok(self.explain()) };
        self.attempt(|query| {
            let measure = || {
                let (start, batches) = (Instant::now(), query.run(&query.lineage)?);
                let rows = batches.map_ok(|batch| batch.len()).sum::<Result<_>>()?;
                Ok::<_, Error>(Run { start, time: start.elapsed(), rows })
            };
            let run = analyze.then(measure).transpose()?;
            Ok(Explanation { plan: &query.planned.plan, stages: query.stages(), run }.render(format))
        })
    }

    /// The stages of the lineage, with what each step has done so far.
    pub fn stages(&self) -> Stages {
        self.current().lineage.stages()
    }

    /// The optimized plan, for [`Session::query_from_bytes`](crate::Session::query_from_bytes) in this version.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check_bound()?;
        // Closures are all that a plan can hold and not write.
        let holds_closure = |_| Error::unsupported("sending a function defined in Rust to another process");
        let planned = self.fully_inferred()?.planned;
        postcard::to_stdvec(&(&planned.plan, &planned.names)).map_err(holds_closure)
    }

    /// The rows of a query, to build on.
    pub(crate) fn lineage(&self) -> Result<&Rdd<Batch>> {
        self.check_bound()?;
        if self.is_explanation() { Err(Error::unsupported("EXPLAIN as an RDD")) } else { Ok(&self.settled()?.lineage) }
    }

    /// The files that tasks write for the rows, in which those that are equal in the columns at `keys` are together.
    pub(crate) fn written(&self, keys: &[usize], folder: &Folder) -> Result<Rdd<Draft>> {
        self.lineage()?;
        let plan = self.planned.plan.clone();
        self.snapshot.lower_into(&if keys.is_empty() { plan } else { plan.clustered_by(keys) }, folder)
    }

    /// The rows of the result, which for `EXPLAIN` are the lines of its text.
    pub(crate) fn result(&self) -> Result<Rdd<Batch>> {
        self.check_bound()?;
        if !self.is_explanation() {
            let Self { held, lineage, .. } = self.settled()?;
            return Ok(held.as_ref().unwrap_or(lineage).clone());
        }
        let lines = self.explanation()?.lines().map(Value::from).collect_vec();
        let batch = Batch::new(vec![Column::from_values(&lines, &Type::Text)?], lines.len());
        Ok(self.snapshot.context.parallelize(vec![batch], 1))
    }

    /// The elements of an RDD that is built on the query's rows.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        rdd: &Rdd<T>,
    ) -> Result<impl Iterator<Item = Result<T>> + Send + use<T>> {
        let chunks = rdd.stream(self.cancellation.clone()).map_err(job_error)?;
        Ok(chunks.map(|chunk| chunk.map_err(job_error)).flatten_ok())
    }

    pub(crate) fn batches(&self) -> Result<impl Iterator<Item = Result<Batch>> + Send + use<>> {
        self.run(&self.result()?)
    }
}
