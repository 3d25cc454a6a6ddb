//! Lets files be opened on a session's threads.

use std::path::PathBuf;

use rddql_expr::{Error, Result};
use rddql_formats::{Chore, Host};
use rddql_rdd::{Cancellation, Context, Step, Task, one_chunk};

use crate::job_error;

pub(crate) struct FileHost<'a> {
    pub context: &'a Context,
    pub cancellation: Cancellation,
}

impl<'a> FileHost<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, cancellation: Cancellation::default() }
    }
}

impl Host for FileHost<'_> {
    fn run(&self, count: usize, chore: Chore) -> Result<()> {
        let cancellation = self.cancellation.clone();
        let work = move |&index: &usize, task: &Task| {
            let is_cancelled = || cancellation.is_cancelled() || task.check_cancelled().is_err();
            let pulse = || if is_cancelled() { Err(Error::Cancelled) } else { Ok(()) };
            pulse().and_then(|()| chore(index, &pulse))?;
            Ok(one_chunk(vec![()]))
        };
        let chores = self.context.source(Step::new("inspect files"), move || Ok((0..count).collect()), work);
        chores.count().map(drop).map_err(job_error)
    }

    fn temp_dir(&self) -> PathBuf {
        self.context.temp_dir().into()
    }
}
