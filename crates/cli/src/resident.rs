//! Keeps the process's resident memory near its limit.
//!
//! The allocator holds on to freed memory for a while, which is much faster than asking the system again. So it is made
//! to give that back only when the process comes close to its limit, and to hold none only after the process has passed it.

use std::thread;
use std::time::{Duration, Instant};

use mimalloc::sys::mi_option_purge_delay as PURGE_DELAY;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// About as fast as a process can grow. The further it is below its limit, the longer it can go unwatched.
const BYTES_PER_MILLISECOND: u64 = 4 << 20;
/// The process needs this much whatever it is told.
const LEAST_LIMIT: u64 = 128 << 20;
/// For how long the allocator holds nothing.
const STRICT_TIME: Duration = Duration::from_millis(200);

/// Watches on a thread of its own, for as long as the process lasts.
pub fn keep_near(limit: u64) {
    let (Ok(mut system), Ok(process)) = (System::new(), sysinfo::get_current_pid()) else { return };
    let (limit, usual_delay) = (limit.max(LEAST_LIMIT), mimalloc::option_get(PURGE_DELAY));
    let (close, mut strict_until) = (limit / 5 * 4, Instant::now());
    thread::spawn(move || {
        loop {
            let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), false, memory);
            let Some(resident) = system.process(process).map(|own| own.memory()) else { return };
            if resident > close {
                mimalloc::collect(true);
            }
            if resident > limit {
                strict_until = Instant::now() + STRICT_TIME;
            }
            mimalloc::option_set(PURGE_DELAY, if Instant::now() < strict_until { 0 } else { usual_delay });
            let wait = close.saturating_sub(resident) / BYTES_PER_MILLISECOND;
            thread::sleep(Duration::from_millis(wait.clamp(3, 200)));
        }
    });
}
