//! Ctrl-C. It cancels what is running; after that a script ends, and the prompt goes on.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rddql::rdd::JobGroup;
use rddql::{Error, Result};

use crate::failure::INTERRUPTED;

/// How long cancelled work has to clean up. Only work that is stuck, on a full pipe say, needs more.
const GRACE: Duration = Duration::from_secs(3);

/// The work that Ctrl-C cancels, and when it first did.
static RUNNING: Mutex<Option<(JobGroup, Option<Instant>)>> = Mutex::new(None);

fn running() -> MutexGuard<'static, Option<(JobGroup, Option<Instant>)>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes over the signal. At a prompt, only a Ctrl-C on work that is stuck ends the process.
pub fn listen(is_interactive: bool) -> Result<()> {
    let on_signal = move || {
        let cancelled_at = running().as_mut().map(|(group, cancelled_at)| {
            group.cancel();
            *cancelled_at.get_or_insert_with(Instant::now)
        });
        if !is_interactive && cancelled_at.is_some() {
            std::thread::sleep(GRACE);
        }
        if !is_interactive || cancelled_at.is_some_and(|then| then.elapsed() > GRACE) {
            std::process::exit(INTERRUPTED.into());
        }
    };
    ctrlc::set_handler(on_signal).map_err(Error::internal)
}

/// Calls `work` with the group that Ctrl-C cancels meanwhile, and fails if it did.
pub fn cancellable<T, E: From<Error>>(work: impl FnOnce(&JobGroup) -> Result<T, E>) -> Result<T, E> {
    let group = JobGroup::default();
    *running() = Some((group.clone(), None));
    let outcome = work(&group);
    let was_cancelled = running().take().is_some_and(|(_, cancelled_at)| cancelled_at.is_some());
    if was_cancelled { Err(Error::Cancelled.into()) } else { outcome }
}
