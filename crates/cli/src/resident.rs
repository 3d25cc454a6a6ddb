//! Keeps the process's resident memory near its limit.
//!
//! The allocator holds on to freed memory for a while, which is much faster than asking the system again. Giving it back
//! only when the process is close to its limit keeps most of that gain.

use std::thread;
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// About as fast as a process can grow. The further it is below its limit, the longer it can go unwatched.
const BYTES_PER_MILLISECOND: u64 = 4 << 20;

/// The process needs this much whatever it is told.
const LEAST_LIMIT: u64 = 128 << 20;

/// Watches on a thread of its own, for as long as the process lasts.
pub fn keep_near(limit: u64) {
    // A large allocation can take the process well past the point at which it was last seen.
    let limit = limit.max(LEAST_LIMIT) / 5 * 4;
    let (Ok(mut system), Ok(process)) = (System::new(), sysinfo::get_current_pid()) else { return };
    thread::spawn(move || {
        loop {
            let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), false, memory);
            let Some(resident) = system.process(process).map(|own| own.memory()) else { return };
            if resident > limit {
                mimalloc::collect(true);
            }
            let wait = limit.saturating_sub(resident) / BYTES_PER_MILLISECOND;
            thread::sleep(Duration::from_millis(wait.clamp(3, 200)));
        }
    });
}
