//! The progress bar of a statement that takes more than a second.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use rddql::rdd::JobGroup;

const DELAY: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

/// The bar is gone from the screen once this is dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    /// Watches the group's jobs, if standard error is a terminal.
    pub fn start(group: &JobGroup) -> Self {
        let watch = || {
            let ((stop, stopped), group) = (mpsc::channel(), group.clone());
            let goes_on = move |wait| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            Some((stop, thread::Builder::new().spawn(move || draw(&group, goes_on)).ok()?))
        };
        Self(io::stderr().is_terminal().then(watch).flatten())
    }

    pub fn stop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.stop();
    }
}

fn draw(group: &JobGroup, goes_on: impl Fn(Duration) -> bool) {
    let start = Instant::now();
    if !goes_on(DELAY) {
        return;
    }
    let style = ProgressStyle::with_template("{percent:>3}% {bar:30} {msg}").expect("the template is valid");
    let bar = ProgressBar::new(STEPS).with_style(style);
    while goes_on(REFRESH) {
        let (done, elapsed) = (group.progress(), start.elapsed());
        let left = (0.01..0.99).contains(&done).then(|| HumanDuration(elapsed.mul_f64((1.0 - done) / done)));
        let left = left.map(|left| format!(", about {left:#} left")).unwrap_or_default();
        bar.set_position((done * STEPS as f64) as u64);
        bar.set_message(format!("{:.1}s{left}", elapsed.as_secs_f64()));
    }
    bar.finish_and_clear();
}
