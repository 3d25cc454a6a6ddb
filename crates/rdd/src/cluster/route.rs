//! The driver's decisions that a stage's tasks depend on, and the walk by which an executor adopts them.
//!
//! The tasks that run together share a home, so their elements take one way through the stage's unions. An executor
//! prepares the steps on that way, and of the others learns only how many partitions they have.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Home, Outlet};
use crate::context::Job;
use crate::lineage::{Dependency, Lineage, deeper};
use crate::metrics::Metrics;
use crate::{DependencyKind, Error, Result};

/// How an executor treats each step, parents last, and how many partitions the driver found it to have.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Route(Vec<(Visit, usize)>);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Visit {
    Computed,
    /// It reads the task's input.
    Received,
    Aside,
}

/// What lies on a route.
#[derive(Default)]
pub(super) struct Passed {
    pub broadcasts: Vec<Dependency>,
    pub metrics: Vec<Arc<Metrics>>,
}

impl Passed {
    fn add(&mut self, broadcasts: &[Dependency], metrics: &Arc<Metrics>) {
        self.broadcasts.extend_from_slice(broadcasts);
        if !self.metrics.iter().any(|known| Arc::ptr_eq(known, metrics)) {
            self.metrics.push(metrics.clone());
        }
    }
}

fn narrow_parents(node: &dyn Lineage) -> Vec<Arc<dyn Lineage>> {
    node.dependencies().into_iter().filter(|it| it.kind == DependencyKind::Narrow).map(|it| it.parent).collect()
}

impl Route {
    /// On the driver: the way from `home` to the outlet.
    pub fn from(home: &Arc<Home>, outlet: &Outlet) -> (Self, Passed) {
        let (mut route, mut passed, mut pending) = (Self::default(), Passed::default(), vec![outlet.last.clone()]);
        passed.add(&outlet.broadcasts, &outlet.metrics);
        while let Some(node) = pending.pop() {
            let (layout, parents) = (node.layout().expect("the stage is prepared"), narrow_parents(&*node));
            let visit = match **home {
                _ if !layout.homes.iter().any(|(_, own)| Arc::ptr_eq(own, home)) => Visit::Aside,
                Home::Beside(_) if parents.is_empty() => Visit::Received,
                _ => Visit::Computed,
            };
            route.0.push((visit, layout.partitions()));
            if visit != Visit::Aside {
                passed.add(&node.label().broadcasts, &node.label().metrics);
                pending.extend(parents.into_iter().rev());
            }
        }
        (route, passed)
    }

    /// On an executor: prepares the stage as the driver did.
    pub fn follow(&self, outlet: &Outlet, job: &Job) -> Result<Passed> {
        let mut passed = Passed::default();
        passed.add(&outlet.broadcasts, &outlet.metrics);
        outlet.broadcasts.iter().try_for_each(|broadcast| broadcast.parent.prepare(job))?;
        settle(&*outlet.last, &mut self.0.iter(), &mut passed, job).map(|()| passed)
    }
}

fn settle(
    node: &dyn Lineage,
    route: &mut std::slice::Iter<(Visit, usize)>,
    passed: &mut Passed,
    job: &Job,
) -> Result<()> {
    let differs =
        || Error::Invalid("an executor finds other partitions than the driver: have the files changed?".into());
    let (&(visit, partitions), label) = (route.next().ok_or_else(differs)?, node.label());
    if visit != Visit::Aside {
        passed.add(&label.broadcasts, &label.metrics);
        label.broadcasts.iter().try_for_each(|broadcast| broadcast.parent.prepare(job))?;
    }
    if visit != Visit::Computed {
        node.adopt(partitions);
        return Ok(());
    }
    narrow_parents(node).iter().try_for_each(|parent| deeper(|| settle(&**parent, route, passed, job)))?;
    node.prepare(job)?;
    if node.layout().is_some_and(|layout| layout.partitions() == partitions) { Ok(()) } else { Err(differs().into()) }
}
