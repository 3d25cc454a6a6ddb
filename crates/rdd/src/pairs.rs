//! Keyed folds over Rust values, with plain closures.

use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::lineage::{Dependency, Layout};
use crate::partitioner::gather_pieces;
use crate::rdd::Operator;
use crate::{Chunks, Combiner, Data, DependencyKind, Partitioner, Pieces, Rdd, Result, Step, Task, one_chunk};

impl<K: Data + Hash + Eq, V: Send + 'static> Rdd<(K, V)> {
    /// Folds the values of each key: `create` starts from a key's first value in a partition, `merge_value` adds the
    /// others, and `merge_combiners` joins the partitions' results in their order.
    ///
    /// If the pairs are already placed as `partitioner` would place them, nothing is shuffled.
    pub fn combine_by_key<C: Data>(
        &self,
        create: impl Fn(V) -> C + Send + Sync + 'static,
        merge_value: impl Fn(&mut C, V) + Send + Sync + 'static,
        merge_combiners: impl Fn(&mut C, C) + Send + Sync + 'static,
        partitioner: impl Partitioner<(K, C)>,
    ) -> Rdd<(K, C)> {
        self.fold_by_key(
            Step::new("combineByKey"),
            Fold { create, merge_value, merge_combiners, partitioner, of: PhantomData },
        )
    }

    /// The values of each key, in the input's order.
    pub fn group_by_key(&self, partitioner: impl Partitioner<(K, Vec<V>)>) -> Rdd<(K, Vec<V>)>
    where
        V: Data,
    {
        let (create, merge_value, merge_combiners) = (|value| vec![value], Vec::push, Vec::extend::<Vec<V>>);
        self.fold_by_key(
            Step::new("groupByKey"),
            Fold { create, merge_value, merge_combiners, partitioner, of: PhantomData },
        )
    }

    fn fold_by_key<C: Data, F, G, H, P>(&self, step: Step<(K, C)>, fold: Fold<K, V, C, F, G, H, P>) -> Rdd<(K, C)>
    where
        Fold<K, V, C, F, G, H, P>: Combiner<In = (K, V), Out = (K, C)>,
        P: Partitioner<(K, C)>,
    {
        let partitioning = Some(fold.partitioner.partitioning());
        if self.partitioning() != partitioning.as_ref() {
            return self.combine(step, partitioning, fold);
        }
        Rdd::new(self.context(), step, partitioning, InPlace { parent: self.clone(), combiner: Arc::new(fold) })
    }
}

struct Fold<K, V, C, F, G, H, P> {
    create: F,
    merge_value: G,
    merge_combiners: H,
    partitioner: P,
    of: PhantomData<fn(K, V) -> C>,
}

fn upsert<K: Hash + Eq, V, C>(
    map: &mut HashMap<K, C>,
    (key, value): (K, V),
    create: impl Fn(V) -> C,
    merge: impl Fn(&mut C, V),
) {
    match map.entry(key) {
        Entry::Occupied(mut known) => merge(known.get_mut(), value),
        Entry::Vacant(new) => _ = new.insert(create(value)),
    }
}

impl<K, V, C, F, G, H, P> Combiner for Fold<K, V, C, F, G, H, P>
where
    K: Data + Hash + Eq,
    V: Send + 'static,
    C: Data,
    F: Fn(V) -> C + Send + Sync + 'static,
    G: Fn(&mut C, V) + Send + Sync + 'static,
    H: Fn(&mut C, C) + Send + Sync + 'static,
    P: Partitioner<(K, C)>,
{
    type In = (K, V);
    type State = HashMap<K, C>;
    type Block = (usize, Vec<(K, C)>);
    type Out = (K, C);

    /// A closure does not say whether it is commutative.
    fn keeps_order(&self) -> bool {
        true
    }

    fn create(&self) -> Result<Self::State> {
        Ok(HashMap::new())
    }

    fn merge_values(&self, state: &mut Self::State, chunk: Vec<(K, V)>) -> Result<Pieces<(K, C)>> {
        chunk.into_iter().for_each(|pair| upsert(state, pair, &self.create, &self.merge_value));
        Ok(Vec::new())
    }

    fn flush(&self, state: Self::State) -> Result<Pieces<(K, C)>> {
        self.partitioner.split(state.into_iter().collect())
    }

    fn route(&self, blocks: Pieces<(K, C)>, _: &Task) -> Result<Vec<Pieces<(K, C)>>> {
        Ok(gather_pieces(blocks, self.partitioner.partitioning().partitions))
    }

    fn merge_combiners(self: Arc<Self>, blocks: Pieces<(K, C)>, task: &Task) -> Result<Chunks<(K, C)>> {
        let (mut merged, mut reservation) = (HashMap::new(), task.reserve(0)?);
        for (_, block) in blocks {
            task.check_cancelled()?;
            block.into_iter().for_each(|pair| upsert(&mut merged, pair, |first| first, &self.merge_combiners));
            reservation.resize(self.state_bytes(&merged))?;
        }
        Ok(one_chunk(merged.into_iter().collect()))
    }

    fn state_bytes(&self, state: &Self::State) -> usize {
        state.allocation_size()
    }

    fn block_bytes(&self, (_, block): &Self::Block) -> usize {
        size_of_val(block.as_slice())
    }
}

/// Runs both sides of a combiner within each partition, whose keys occur in no other.
struct InPlace<C: Combiner> {
    parent: Rdd<C::In>,
    combiner: Arc<C>,
}

impl<C: Combiner> Operator<C::Out> for InPlace<C> {
    fn parents(&self) -> Vec<Dependency> {
        vec![self.parent.dependency(DependencyKind::Narrow)]
    }

    fn resolve(&self, _: &Task) -> Result<Layout> {
        Ok(self.parent.layout().clone())
    }

    fn compute(&self, partition: usize, task: &Task) -> Result<Chunks<C::Out>> {
        let (blocks, _reserved) = crate::shuffle::map_side(&self.parent, &*self.combiner, [partition], task)?;
        self.combiner.clone().merge_combiners(blocks, task)
    }
}
