//! The driver's side: it deals a stage's partitions to tasks, and keeps track of where their output is.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::blocks::{Report, chunks_of};
use super::executor::Stage;
use super::route::Route;
use super::{Block, Cluster, Handle, Home, Outlet, Role};
use crate::lineage::Layout;
use crate::storage::Size;
use crate::{Chunks, Codec, Data, Error, Result, Task, lazily};

/// A task costs as much to start as a million rows do to scan, so each core gets a few large ones.
const ROWS_PER_TASK: u64 = 32 << 20;

pub(super) struct Driver {
    cluster: Arc<dyn Cluster>,
    program: Vec<u8>,
    shipped_program: OnceLock<Handle>,
    /// By their outlets. A join's side that is too large has none.
    broadcasts: Mutex<HashMap<usize, Handle>>,
}

impl Driver {
    pub fn new(cluster: Arc<dyn Cluster>, program: Vec<u8>) -> Self {
        Self { cluster, program, shipped_program: OnceLock::new(), broadcasts: Mutex::default() }
    }

    fn program(&self) -> Result<Handle> {
        let handle = self.shipped_program.get().cloned().map_or_else(|| self.cluster.broadcast(&self.program), Ok)?;
        Ok(self.shipped_program.get_or_init(|| handle).clone())
    }
}

/// What the tasks of a stage made, in their order.
pub(crate) struct Output {
    cluster: Arc<dyn Cluster>,
    parts: Vec<Part>,
}

struct Part {
    report: Report,
    /// Its dataset and its partition of that, unless the driver computed it.
    kept: Option<(Handle, usize)>,
    /// Its blocks, if the driver has them.
    blocks: Option<Arc<[Block]>>,
}

impl Outlet {
    fn driver(&self) -> &Driver {
        let Role::Driver(driver) = &self.site.role else { unreachable!("an executor starts no stage") };
        driver
    }

    /// Runs the stage, or as much of it as gives `most_rows`. Output of up to `most_sent` bytes comes to the driver.
    pub fn run(&self, most_sent: usize, most_rows: usize, task: &Task) -> Result<Output> {
        let layout = self.last.layout().expect("the stage is prepared");
        let (mut output, mut done) = (Output { cluster: self.driver().cluster.clone(), parts: Vec::new() }, 0);
        for (partitions, home) in &layout.homes {
            self.run_here(done..partitions.start, most_rows, &mut output, task)?;
            self.run_there(partitions.clone(), home, (most_sent, most_rows), &mut output, task)?;
            done = partitions.end;
        }
        self.run_here(done..layout.partitions(), most_rows, &mut output, task).map(|()| output)
    }

    fn run_here(&self, partitions: Range<usize>, most_rows: usize, output: &mut Output, task: &Task) -> Result<()> {
        let partitions = partitions.filter(|_| output.size().rows < most_rows);
        let parts = task.map_parallel(partitions, |partition| {
            let mut outbox = self.produce(partition..partition + 1, task)?;
            let report = std::mem::take(&mut outbox.report);
            Ok(Part { report, kept: None, blocks: Some(outbox.into_blocks().collect::<Result<_>>()?) })
        })?;
        output.parts.extend(parts);
        Ok(())
    }

    fn run_there(
        &self,
        partitions: Range<usize>,
        home: &Arc<Home>,
        (most_sent, most_rows): (usize, usize),
        output: &mut Output,
        task: &Task,
    ) -> Result<()> {
        let (driver, shape, (route, passed)) = (self.driver(), self.shape(), Route::from(home, self));
        let (count, input) = match &**home {
            Home::Beside(dataset) => (partitions.len(), dataset.clone()),
            Home::Anywhere { rows } => {
                let rounds = rows.div_ceil(ROWS_PER_TASK * shape.cores as u64).max(1);
                let count = partitions.len().min(shape.cores.saturating_mul(rounds as usize));
                (count, driver.cluster.parallelize(&vec![&[][..]; count])?)
            }
        };
        let start = |index: usize| partitions.start + index * partitions.len() / count;
        let tasks = Vec::from_iter((0..count).map(|index| start(index)..start(index + 1)));

        let only_here = || Error::Invalid("an executor needs a broadcast that only the driver has".into());
        let outlets = passed.broadcasts.iter().map(|it| it.parent.label().outlet.ok_or_else(only_here));
        let outlets = outlets.collect::<Result<std::collections::BTreeSet<_>, _>>()?;
        let shipped = |outlet| Some((outlet, driver.broadcasts.lock().get(&outlet)?.clone()));
        let (broadcasts, mut handles): (_, Vec<_>) = outlets.into_iter().filter_map(shipped).unzip();
        handles.insert(0, driver.program()?);
        let stage = Stage { shape, outlet: self.number, route, broadcasts, tasks, most_sent: most_sent / count };
        let dataset = driver.cluster.map(&input, &postcard::to_stdvec(&stage)?, &handles, self.is_repeatable)?;

        // A reader that wants only some rows tries a few tasks first.
        let (mut window, metrics) = (0..if most_rows == usize::MAX { count } else { 1 }, &self.last.label().metrics);
        while !window.is_empty() && output.size().rows < most_rows {
            let results = metrics.span(|| driver.cluster.collect(&dataset, window.clone(), false, task))?;
            for (index, mut blocks) in window.clone().zip(results) {
                let report = Report::take_from(&mut blocks)?;
                for (step, &(rows, nanos, spilled_bytes)) in passed.metrics.iter().zip(&report.steps) {
                    step.rows.fetch_add(rows, Relaxed);
                    step.nanos.fetch_add(nanos, Relaxed);
                    step.spilled_bytes.fetch_add(spilled_bytes, Relaxed);
                }
                metrics.finished.fetch_add(stage.tasks[index].len(), Relaxed);
                let blocks = report.is_sent.then(|| blocks.into());
                output.parts.push(Part { report, kept: Some((dataset.clone(), index)), blocks });
            }
            window = window.end..count.min((4 * window.end).max(window.end + shape.cores));
        }
        Ok(())
    }

    /// Gives all the frames of an output to the executors that will read this outlet's broadcast, and to the caller.
    pub(super) fn broadcast(&self, output: Output, task: &Task) -> Result<Vec<u8>> {
        let mut frames = Vec::with_capacity(output.bytes());
        for parts in output.by_dataset() {
            let blocks = match &parts[0].kept {
                Some((dataset, _)) if parts.iter().any(|part| part.blocks.is_none()) => {
                    output.cluster.collect(dataset, 0..parts.len(), true, task)?.into_iter().map(Arc::from).collect()
                }
                _ => Vec::from_iter(parts.iter().filter_map(|part| part.blocks.clone())),
            };
            let blocks = blocks.iter().flat_map(|blocks| &**blocks).filter(|block| !block.is_report());
            blocks.for_each(|block| frames.extend_from_slice(block.frames()));
        }
        self.driver().broadcasts.lock().insert(self.number, output.cluster.broadcast(&frames)?);
        Ok(frames)
    }

    /// Runs the stage as the map side of a shuffle. The reducers' layout comes with the output if that is small.
    pub fn shuffle(&self, task: &Task) -> Result<(Layout, Option<Output>)> {
        let shape = self.shape();
        let output = self.run(shape.driver_bytes, usize::MAX, task)?;
        if output.is_here() {
            return Ok((Layout::of(1), Some(output)));
        }
        let (mut sizes, total) = (vec![0], output.bytes());
        for (&key, bytes) in output.parts.iter().flat_map(|part| &part.report.keys) {
            sizes.resize(sizes.len().max(key + 1), 0);
            sizes[key] += bytes;
        }
        // Each reducer takes neighbouring buckets: about a quarter of its memory, and no less than is worth a task.
        let rounds = total.div_ceil(shape.cores * (shape.task_memory / 4).max(1));
        let each = total.div_ceil(shape.cores * rounds).max(shape.driver_bytes / 2);
        let (mut before, mut last, mut count) = (0, None, 0);
        let reducers = Vec::from_iter(sizes.into_iter().map(|size| {
            let ideal = (before + size / 2) / each;
            count += usize::from(size > 0 && last.replace(ideal) != Some(ideal));
            before += size;
            count.max(1) - 1
        }));
        let inputs = Vec::from_iter(output.datasets()?.into_iter().map(|(dataset, _)| dataset));
        Ok((Layout::at(count, Home::Beside(output.cluster.shuffle(&inputs, &reducers)?)), None))
    }
}

impl Output {
    pub fn size(&self) -> Size {
        self.parts.iter().map(|part| part.report.size).sum()
    }

    pub fn partitions(&self) -> usize {
        self.parts.len()
    }

    /// The size when encoded.
    pub(super) fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.report.bytes()).sum()
    }

    fn is_here(&self) -> bool {
        self.parts.iter().all(|part| part.blocks.is_some())
    }

    fn by_dataset(&self) -> impl Iterator<Item = &[Part]> {
        let dataset = |part: &Part| part.kept.as_ref().map(|(dataset, _)| Arc::as_ptr(dataset).addr());
        self.parts.chunk_by(move |a, b| dataset(a) == dataset(b))
    }

    /// All the parts as datasets, each with its number of partitions. Those that the driver made are sent out.
    fn datasets(&self) -> Result<Vec<(Handle, usize)>> {
        let dataset = |parts: &[Part]| match &parts[0].kept {
            Some((dataset, _)) => Ok(dataset.clone()),
            None => self.cluster.parallelize(&Vec::from_iter(parts.iter().filter_map(|part| part.blocks.as_deref()))),
        };
        self.by_dataset().map(|parts| Ok((dataset(parts)?, parts.len()))).collect()
    }

    /// A partition for each part, on the driver if that has them all.
    pub fn layout(&self) -> Result<Layout> {
        if self.is_here() {
            return Ok(Layout::of(self.partitions()));
        }
        let beside = |all: Layout, (dataset, count)| all.beside(&Layout::at(count, Home::Beside(dataset)));
        Ok(self.datasets()?.into_iter().fold(Layout::default(), beside))
    }

    /// The chunks of one part, which are fetched if the driver does not have them.
    pub fn read<T: Data>(&self, part: usize, codec: Codec<T>, task: &Task) -> Chunks<T> {
        let (Part { kept, blocks, .. }, cluster, task) = (&self.parts[part], self.cluster.clone(), task.clone());
        let (kept, blocks) = (kept.clone(), blocks.clone());
        lazily(move || {
            let blocks = match (blocks, kept) {
                (None, Some((dataset, index))) => cluster.collect(&dataset, index..index + 1, true, &task)?.concat(),
                (blocks, _) => blocks.unwrap_or_default().to_vec(),
            };
            Ok(chunks_of(blocks.into_iter().filter(|block| !block.is_report()).map(|it| Ok(it.into())), codec))
        })
    }
}
