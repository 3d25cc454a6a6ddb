//! Statements over CSV or JSON whose types rest on a sample.
//!
//! The scan checks each value against those types, so a query that runs to its end was right, in one pass. After an
//! error the types are inferred from all the values, and the statement is planned again. Either way it is *settled*
//! before anyone sees a row or a type.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use parking_lot::Mutex;
use rddql_expr::{Error, Result};
use rddql_formats::{FileTable, Table};
use rddql_sql::{Parameters, ParsedStatement, Plan};

use crate::catalog::Snapshot;
use crate::files::FileHost;
use crate::{Query, Session};

/// A result up to this size is held until it is complete. For a larger one, the files are verified first.
const HELD_BYTES: usize = 32 << 20;
const MAX_WARNINGS: usize = 20;

/// What it takes to plan a query again.
pub(crate) struct Provisional {
    session: Session,
    statement: ParsedStatement,
    parameters: Parameters,
    /// The query as it was planned, with no care for all this.
    trial: Query,
    settled: OnceLock<Query>,
    /// Why it could not be settled when its columns were asked for.
    failure: Mutex<Option<Error>>,
}

impl Session {
    /// Carries out a statement, again with inferred types if those of a sample fail it.
    pub(crate) fn settle(
        &self,
        statement: &ParsedStatement,
        parameters: &Parameters,
        mut snapshot: Snapshot,
    ) -> Result<Query> {
        let query = loop {
            match self.carry_out(statement, parameters, &snapshot) {
                Ok(query) => break query,
                Err(error) if snapshot.may_be_misled(&error) => {
                    snapshot = snapshot.inferred(&FileHost::new(self.context()))?
                }
                Err(error) => return Err(snapshot.explained(error, statement)),
            }
        };
        if !query.has_result() || !snapshot.is_provisional() {
            self.warn(&snapshot);
            return Ok(query);
        }
        let (session, statement, parameters, trial) =
            (self.clone(), statement.clone(), parameters.clone(), query.clone());
        let provisional =
            Provisional { session, statement, parameters, trial, settled: OnceLock::new(), failure: None.into() };
        Ok(Query { provisional: Some(Arc::new(provisional)), ..query })
    }

    /// What should be known about the files that statements have read since this was last called: a column that has
    /// stayed text because its dates are ambiguous, say.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    fn warn(&self, snapshot: &Snapshot) {
        let scanned = snapshot.scanned.lock();
        for (name, table) in snapshot.files() {
            let columns = scanned.get(&name).cloned().unwrap_or_else(|| (0..table.columns().len()).collect());
            let notes = columns.into_iter().filter_map(|column| table.note(column, true));
            let mut warnings = self.warnings.lock();
            *warnings = warnings.drain(..).chain(notes).chain(table.remarks()).unique().take(MAX_WARNINGS).collect();
        }
    }
}

impl Snapshot {
    fn is_provisional(&self) -> bool {
        self.files().iter().any(|(_, table)| table.is_provisional())
    }

    /// Whether inferred types might not have this error.
    fn may_be_misled(&self, error: &Error) -> bool {
        match error {
            Error::Cancelled | Error::Io { .. } | Error::OutOfMemory(_) => false,
            Error::Invalid { message, .. } if message.starts_with("unknown ") => {
                self.files().iter().any(|(_, table)| table.may_grow())
            }
            _ => self.is_provisional(),
        }
    }

    /// Notes what a plan reads. It fails if it leaves a provisional table unread, as `DESCRIBE` does, or if it may stop
    /// before the record that says what a column's values mean.
    pub(crate) fn check_scans(&self, plan: &Plan) -> Result<()> {
        let mut scanned = self.scanned.lock();
        for node in plan.nodes() {
            if let Plan::Scan(scan) = node {
                scanned
                    .entry(self.key(&scan.table).into())
                    .or_default()
                    .extend(scan.columns.iter().map(|(_, position)| position));
            }
        }
        let may_stop = plan.nodes().any(|node| matches!(node, Plan::Limit { .. }));
        let needs_all = |(name, table): &(String, Arc<FileTable>)| match scanned.get(name) {
            Some(columns) => may_stop && columns.iter().any(|&column| table.may_misread(column)),
            None => table.is_provisional(),
        };
        if self.files().iter().any(needs_all) { self.check_settled() } else { Ok(()) }
    }

    /// Fails, and so brings full inference, if any table is provisional.
    pub(crate) fn check_settled(&self) -> Result<()> {
        if self.is_provisional() { Err(Error::internal("the types rest on a sample")) } else { Ok(()) }
    }

    /// Adds to an error about text why a column that the statement names is text.
    fn explained(&self, error: Error, statement: &ParsedStatement) -> Error {
        if !matches!(&error, Error::Invalid { message, .. } if message.contains("VARCHAR")) {
            return error;
        }
        let (sql, files) = (statement.to_string().to_lowercase(), self.files());
        let is_named = |name: &str| {
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            sql.match_indices(&name.to_lowercase())
                .any(|(at, name)| !sql[..at].ends_with(is_word) && !sql[at + name.len()..].starts_with(is_word))
        };
        let notes = files.iter().flat_map(|(_, table)| {
            table.columns().iter().positions(|(name, _)| is_named(name)).filter_map(|column| table.note(column, false))
        });
        match notes.take(3).join(". And ") {
            notes if notes.is_empty() => error,
            notes => error.with_hint(notes),
        }
    }
}

impl Query {
    /// `run` of the query, which must give nothing out before it has all the rows. It takes one pass over CSV and JSON
    /// files if their sample was right; otherwise `run` fails and is called once more, with [`Query::fully_inferred`].
    pub fn attempt<T>(&self, mut run: impl FnMut(&Query) -> Result<T>) -> Result<T> {
        let Some(provisional) = self.provisional.as_ref().filter(|it| it.settled.get().is_none()) else {
            return run(self.current());
        };
        match run(&provisional.trial) {
            Ok(result) => {
                provisional.accept(provisional.trial.clone());
                Ok(result)
            }
            Err(error) if self.snapshot.may_be_misled(&error) => run(provisional.accept(self.fully_inferred()?)),
            Err(error) => Err(error),
        }
    }

    /// The query with the types that all the values of its CSV and JSON files have, which takes a pass over them.
    pub fn fully_inferred(&self) -> Result<Query> {
        let Some(provisional) = &self.provisional else { return Ok(self.clone()) };
        let snapshot = self.current().snapshot.inferred(&self.host())?;
        let query = provisional.session.execute_in(&provisional.statement, &provisional.parameters, snapshot)?;
        Ok(Query { cancellation: self.cancellation(), ..query })
    }

    /// The query as it stands.
    pub(crate) fn current(&self) -> &Query {
        self.provisional.as_ref().map_or(self, |it| it.settled.get().unwrap_or(&it.trial))
    }

    /// The query with types that no row will change.
    pub(crate) fn settled(&self) -> Result<&Query> {
        let Some(provisional) =
            self.provisional.as_ref().filter(|it| it.settled.get().is_none() && !self.is_explanation())
        else {
            return Ok(self.current());
        };
        provisional.failure.lock().take().map_or(Ok(()), Err)?;
        Ok(provisional.accept(match provisional.trial.verified() {
            Err(error) if self.snapshot.may_be_misled(&error) => self.fully_inferred()?,
            verified => verified?,
        }))
    }

    /// [`Query::settled`], for a caller that cannot fail. The next that can gets the error.
    pub(crate) fn settled_or_current(&self) -> &Query {
        self.settled().unwrap_or_else(|error| {
            *self.provisional.as_ref().expect("any other query is settled").failure.lock() = Some(error);
            self.current()
        })
    }

    fn verified(&self) -> Result<Query> {
        let (mut held, mut bytes) = (Vec::new(), 0);
        for batch in self.run(&self.lineage)? {
            bytes += held.push_mut(batch?.compact()).bytes();
            if bytes > HELD_BYTES {
                break;
            }
        }
        if bytes > HELD_BYTES {
            self.snapshot.files().iter().try_for_each(|(_, table)| table.verify(&self.host()))?;
            return Ok(self.clone());
        }
        let partitions = held.len().clamp(1, self.snapshot.context.threads());
        Ok(Query { held: Some(self.snapshot.context.parallelize(held, partitions)), ..self.clone() })
    }

    fn host(&self) -> FileHost<'_> {
        FileHost { context: &self.snapshot.context, cancellation: self.cancellation() }
    }
}

impl Provisional {
    fn accept(&self, query: Query) -> &Query {
        self.settled.get_or_init(|| {
            self.session.warn(&query.snapshot);
            query
        })
    }
}
