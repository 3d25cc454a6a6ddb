//! Random samples. Each partition draws from its own generator, so the same seed gives the same sample.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::Arc;

use fastrand::Rng;

use super::Key;
use crate::shuffle::hash_of;
use crate::{Data, Error, Rdd, Record};

/// How many times to keep an element, so that on average it is `fraction`.
fn copies(rng: &mut Rng, with_replacement: bool, fraction: f64) -> usize {
    if !with_replacement {
        return usize::from(rng.f64() < fraction);
    }
    // A Poisson count: the arrivals, at exponential gaps, in a time of `fraction`.
    let arrival = |time: &mut f64, ()| {
        *time -= (1.0 - rng.f64()).ln();
        (*time < fraction).then_some(())
    };
    std::iter::repeat(()).scan(0.0, arrival).count()
}

impl<T: Send + 'static> Rdd<T> {
    /// All that `draw` gives for each element.
    fn drawing<I>(
        &self,
        name: &'static str,
        seed: u64,
        draw: impl Fn(&mut Rng, T) -> I + Send + Sync + 'static,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Send + 'static, IntoIter: Send> + 'static,
    {
        let draw = Arc::new(draw);
        self.map_partitions_placed(name, self.partitioning().cloned(), move |partition, elements| {
            let (draw, mut rng) = (draw.clone(), Rng::with_seed(hash_of(&(seed, partition))));
            elements.flat_map(move |element| draw(&mut rng, element))
        })
    }

    /// RDDs that together have each element once, in about the proportions of `weights`.
    pub fn random_split(&self, weights: &[f64], seed: u64) -> Vec<Self> {
        let (total, mut start) = (weights.iter().sum::<f64>(), 0.0);
        let part = |weight: &f64| {
            let range = start..start + weight;
            start = range.end;
            self.drawing("randomSplit", seed, move |rng, element| {
                range.contains(&(rng.f64() * total)).then_some(element)
            })
        };
        weights.iter().map(part).collect()
    }
}

impl<T: Data> Rdd<T> {
    /// About `fraction` of the elements. With replacement, one may come more than once.
    pub fn sample(&self, with_replacement: bool, fraction: f64, seed: u64) -> Self {
        self.drawing("sample", seed, move |rng, element| {
            std::iter::repeat_n(element, copies(rng, with_replacement, fraction))
        })
    }

    /// Exactly `count` elements in random order, or all of them if there are fewer and none may repeat.
    pub fn take_sample(&self, with_replacement: bool, count: usize, seed: u64) -> Result<Vec<T>, Error> {
        let (sizes, mut rng) = (self.of_each_partition(Iterator::count)?, Rng::with_seed(seed));
        let places = choose(&mut rng, sizes.iter().sum(), with_replacement, count);
        let picked = self.run_job(|partition, elements| {
            let start: usize = sizes[..partition].iter().sum();
            let times =
                |place| places.partition_point(|each| *each <= place) - places.partition_point(|each| *each < place);
            let picked =
                (start..).zip(elements).flat_map(|(place, element)| std::iter::repeat_n(element, times(place)));
            Ok::<Vec<T>, Infallible>(picked.collect())
        })?;
        let mut picked = picked.concat();
        rng.shuffle(&mut picked);
        Ok(picked)
    }
}

/// `count` places below `len`, ascending.
fn choose(rng: &mut Rng, len: usize, with_replacement: bool, count: usize) -> Vec<usize> {
    if with_replacement && len > 0 {
        let mut places = Vec::from_iter((0..count).map(|_| rng.usize(..len)));
        places.sort_unstable();
        return places;
    }
    // Floyd's way: a place that is drawn again gives way to the newest one.
    let mut places = BTreeSet::new();
    for newest in len.saturating_sub(count)..len {
        if !places.insert(rng.usize(..=newest)) {
            places.insert(newest);
        }
    }
    places.into_iter().collect()
}

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// [`Rdd::sample`] with a fraction for each key. A key without one is left out.
    pub fn sample_by_key(&self, with_replacement: bool, fractions: HashMap<K, f64>, seed: u64) -> Self {
        self.drawing("sampleByKey", seed, move |rng, pair| {
            let fraction = fractions.get(&pair.0).copied().unwrap_or(0.0);
            std::iter::repeat_n(pair, copies(rng, with_replacement, fraction))
        })
    }

    /// [`Rdd::sample_by_key`] with exactly the fraction of each key's pairs, rounded up. It groups by key.
    pub fn sample_by_key_exact(&self, with_replacement: bool, fractions: HashMap<K, f64>, seed: u64) -> Self {
        self.group_by_key().drawing("sampleByKeyExact", seed, move |rng, (key, values)| {
            let count = (fractions.get(&key).copied().unwrap_or(0.0) * values.len() as f64).ceil() as usize;
            choose(rng, values.len(), with_replacement, count)
                .into_iter()
                .map(move |place| (key.clone(), values[place].clone()))
        })
    }
}
