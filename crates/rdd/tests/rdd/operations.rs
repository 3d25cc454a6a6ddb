//! Every operation against the obvious sequential version, over random partitionings, with and without spills and faults.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fastrand::Rng;
use rddql_rdd::{Config, Context, Data, Error, Faults, HashPartitioner, Rdd};

use crate::{context, limited, sorted};

type Pair = (u16, u32);

/// Cuts at random places, so that some partitions are empty.
fn scattered<T: Data>(context: &Context, elements: &[T], rng: &mut Rng) -> Rdd<T> {
    let cuts = sorted((0..rng.usize(..6)).map(|_| rng.usize(..=elements.len())).chain([0, 0, elements.len()]));
    context.union(cuts.windows(2).map(|ends| context.parallelize(elements[ends[0]..ends[1]].to_vec(), 1)))
}

/// Calls `check` with pairs of several sizes, in a roomy context, a tiny one, and a tiny one with faults.
fn for_each_input(check: impl Fn(&Rdd<Pair>, &[Pair], &mut Rng)) {
    let (mut rng, faults) = (Rng::with_seed(1), Some(Faults { seed: 2, probability: 0.05 }));
    let faulty = Context::new(Config { threads: 3, memory_limit: 40_000, faults, ..Config::default() }).unwrap();
    for context in [context(), limited(40_000), faulty] {
        for (len, keys) in [(0, 1), (1, 1), (9, 4), (700, 30), (20_000, 9000)] {
            let pairs = Vec::from_iter((0..len).map(|value| (rng.u16(..keys), value)));
            check(&scattered(&context, &pairs, &mut rng), &pairs, &mut rng);
        }
    }
}

fn groups<V: Clone>(pairs: &[(u16, V)]) -> BTreeMap<u16, Vec<V>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.iter().for_each(|(key, value)| groups.entry(*key).or_default().push(value.clone()));
    groups
}

#[track_caller]
fn assert_same<T: Send + PartialEq + std::fmt::Debug + 'static>(rdd: Rdd<T>, expected: impl IntoIterator<Item = T>) {
    assert!(rdd.collect().unwrap() == Vec::from_iter(expected));
}

#[track_caller]
fn assert_same_bag<T: Send + Ord + 'static>(rdd: Rdd<T>, expected: impl IntoIterator<Item = T>) {
    assert!(sorted(rdd.to_local_iterator().unwrap().map(Result::unwrap)) == sorted(expected));
}

#[test]
fn narrow_transformations() {
    for_each_input(|rdd, pairs, _| {
        let (all, is_even) = (|| pairs.iter().copied(), |pair: &Pair| pair.0.is_multiple_of(2));
        assert_same(
            rdd.filter(is_even).flat_map(|pair| [pair.1; 2]),
            all().filter(is_even).flat_map(|pair| [pair.1; 2]),
        );
        assert_same(rdd.try_flat_map(|pair| Ok::<_, Error>([pair.1; 2])), all().flat_map(|pair| [pair.1; 2]));
        assert_same(rdd.filter_map(|pair| pair.0.checked_sub(2)), all().filter_map(|pair| pair.0.checked_sub(2)));
        assert_same(rdd.values().key_by(|value| value % 3).keys(), all().map(|pair| pair.1 % 3));
        assert_same(
            rdd.map_values(|v| v + 1).flat_map_values(|v| 0..v % 3),
            all().flat_map(|(k, v)| (0..(v + 1) % 3).map(move |n| (k, n))),
        );
        assert_same(rdd.union(rdd).coalesce(2), all().chain(all()));
        assert_same(rdd.glom().map_partitions(|partition| partition.flatten()), all());
        assert_same(rdd.zip(&rdd.keys()), all().map(|pair| (pair, pair.0)));
        assert_same(rdd.zip_with_index(), all().zip(0..));
        assert_same(rdd.filter_by_range(2..5), all().filter(|pair| (2..5).contains(&pair.0)));
        assert_eq!(BTreeSet::from_iter(rdd.zip_with_unique_id().values().collect().unwrap()).len(), pairs.len());

        let sizes =
            rdd.repartition(4).map_partitions_with_index(|index, pairs| [(index, pairs.count())]).collect().unwrap();
        assert!(
            sizes.iter().zip(0..4).all(|(&(index, size), place)| index == place && size.abs_diff(pairs.len() / 4) < 9)
        );
        assert_same_bag(rdd.repartition(4), all());
    });
}

#[test]
fn keyed_folds() {
    for_each_input(|rdd, pairs, _| {
        let groups = groups(pairs);
        let each = |fold: fn(&[u32]) -> u32| groups.iter().map(move |(key, values)| (*key, fold(values)));
        assert_same_bag(rdd.group_by_key(), groups.clone());
        assert_same_bag(
            rdd.group_by(|pair| pair.0).map_values(|pairs| pairs.len() as u32),
            each(|values| values.len() as u32),
        );
        assert_same_bag(rdd.reduce_by_key(|_, later| later), each(|values| values[values.len() - 1]));
        assert_same_bag(rdd.fold_by_key(5, u32::max), each(|values| values[values.len() - 1].max(5)));
        assert_same_bag(rdd.aggregate_by_key(Vec::new(), Vec::push, Vec::extend), groups.clone());
        assert_same_bag(
            rdd.partition_by(HashPartitioner(3)).reduce_by_key(|a, b| a + b),
            each(|values| values.iter().sum()),
        );
        assert_same_bag(rdd.keys().distinct(), groups.keys().copied());
        let counts = HashMap::from_iter(groups.iter().map(|(key, values)| (*key, values.len() as u64)));
        assert_eq!(rdd.count_by_key().unwrap(), counts);
        assert_eq!(rdd.keys().count_by_value().unwrap(), counts);
        assert_eq!(rdd.count_approx_distinct_by_key().collect_as_map().unwrap(), counts);
        assert_eq!(rdd.collect_as_map().unwrap(), HashMap::from_iter(pairs.iter().copied()));
        for rdd in [rdd, &rdd.partition_by(HashPartitioner(5))] {
            assert_eq!(rdd.lookup(&1).unwrap(), groups.get(&1).cloned().unwrap_or_default());
        }
    });
}

#[test]
fn joins_and_set_operations() {
    for_each_input(|rdd, pairs, rng| {
        // One key has most of the grouped side, so that a tiny budget must take it in slices.
        let key = |rng: &mut Rng| if rng.bool() { 3 } else { rng.u16(..=pairs.len() as u16 / 8) };
        let others = Vec::from_iter((0..pairs.len().min(3000)).map(|value| (key(rng), value.to_string())));
        let (other, left, right) = (scattered(rdd.context(), &others, rng), groups(pairs), groups(&others));
        let keys = BTreeSet::from_iter(left.keys().chain(right.keys()).copied());
        let both = || {
            keys.iter().map(|key| {
                (*key, (left.get(key).cloned().unwrap_or_default(), right.get(key).cloned().unwrap_or_default()))
            })
        };
        fn padded<T>(values: Vec<T>) -> Vec<Option<T>> {
            if values.is_empty() { vec![None] } else { values.into_iter().map(Some).collect() }
        }
        let product = |(key, (left, right)): (u16, (Vec<u32>, Vec<String>))| {
            padded(left).into_iter().flat_map(move |v| padded(right.clone()).into_iter().map(move |w| (key, (v, w))))
        };
        let full = || both().flat_map(product);
        assert_same_bag(rdd.cogroup(&other), both());
        assert_same_bag(rdd.group_with(&other, rdd), both().map(|(key, (v, w))| (key, (v.clone(), w, v))));
        assert_same_bag(rdd.full_outer_join(&other), full());
        assert_same_bag(rdd.full_outer_join(&other).coalesce(2), full());
        assert_same_bag(rdd.partition_by(HashPartitioner(3)).full_outer_join(&other), full());
        assert_same_bag(rdd.join(&other), full().filter_map(|(key, (v, w))| Some((key, (v?, w?)))));
        assert_same_bag(rdd.left_outer_join(&other), full().filter_map(|(key, (v, w))| Some((key, (v?, w)))));
        assert_same_bag(rdd.right_outer_join(&other), full().filter_map(|(key, (v, w))| Some((key, (v, w?)))));
        let lacking = || pairs.iter().copied().filter(|pair| !right.contains_key(&pair.0));
        assert_same_bag(rdd.subtract_by_key(&other), lacking());
        assert_same_bag(rdd.keys().subtract(&other.keys()), lacking().map(|pair| pair.0));
        assert_same_bag(
            rdd.keys().intersection(&other.keys()),
            left.keys().copied().filter(|key| right.contains_key(key)),
        );
        assert_same_bag(
            rdd.values().cartesian(&rdd.context().range(0..2, 2)),
            pairs.iter().flat_map(|pair| [(pair.1, 0), (pair.1, 1)]),
        );
    });
}

#[test]
fn sorts() {
    for_each_input(|rdd, pairs, _| {
        let ascending = sorted(pairs.to_vec());
        assert_same(rdd.sort_by_key(), ascending.clone());
        assert_same(
            rdd.sort_by(|pair| pair.0 % 2),
            [0, 1].into_iter().flat_map(|rest| pairs.iter().copied().filter(move |pair| pair.0 % 2 == rest)),
        );
        let partitions = rdd.repartition_and_sort_within_partitions(HashPartitioner(3)).glom().collect().unwrap();
        assert!(partitions.len() == 3 && partitions.iter().all(|pairs| pairs.is_sorted()));
        assert_eq!(sorted(partitions.concat()), ascending);
        for count in [0, 10, 5000] {
            assert!(rdd.take_ordered(count).unwrap().iter().eq(ascending.iter().take(count)));
            assert!(rdd.top(count).unwrap().iter().eq(ascending.iter().rev().take(count)));
        }
    });
}

#[test]
fn actions() {
    for_each_input(|rdd, pairs, _| {
        let (values, len) = (rdd.values(), pairs.len() as u32);
        assert_eq!((rdd.count().unwrap(), rdd.is_empty().unwrap()), (len.into(), len == 0));
        assert_eq!(
            (rdd.first().ok(), &rdd.take(5).unwrap()[..]),
            (pairs.first().copied(), &pairs[..pairs.len().min(5)])
        );
        assert_eq!((rdd.min().ok(), rdd.max().ok()), (pairs.iter().copied().min(), pairs.iter().copied().max()));
        let append = |mut a: Vec<u32>, b: Vec<u32>| {
            a.extend(b);
            a
        };
        let singles = values.map(|value| vec![value]);
        for all in [singles.reduce(append), singles.tree_reduce(append)] {
            assert!(
                all.map_or_else(|error| matches!(error, Error::Empty) && len == 0, |all| all.into_iter().eq(0..len))
            );
        }
        assert!(singles.tree_aggregate(Vec::new(), append, append).unwrap().into_iter().eq(0..len));
        let (total, partitions) = ((0..len).sum::<u32>(), rdd.num_partitions().unwrap() as u32);
        assert_eq!((values.sum().unwrap(), values.fold(1, |a, b| a + b).unwrap()), (total, total + partitions + 1));

        let (n, stats) = (f64::from(len), values.stats().unwrap());
        let is_near = |found: f64, expected: f64| (found - expected).abs() <= 1e-9 * expected;
        if len > 1 {
            assert!(is_near(values.mean().unwrap(), (n - 1.0) / 2.0) && (stats.min, stats.max) == (0.0, n - 1.0));
            assert!(is_near(values.stdev().unwrap().powi(2), (n * n - 1.0) / 12.0));
            assert!(is_near(values.sample_stdev().unwrap().powi(2), n * (n + 1.0) / 12.0));
            let halves = vec![u64::from(len / 2), len.div_ceil(2).into()];
            assert_eq!(values.histogram(2).unwrap(), (vec![0.0, (n - 1.0) / 2.0, n - 1.0], halves));
        }
        assert_eq!(stats.mean.is_nan(), len == 0);
    });
    assert!(matches!(context().parallelize(vec![200u8, 100], 2).sum(), Err(Error::Invalid(_))));
    assert!(matches!(context().range(0..4, 2).zip(&context().range(0..5, 2)).count(), Err(Error::Invalid(_))));
}

#[test]
fn samples() {
    for_each_input(|rdd, pairs, _| {
        let is_about = |count: usize, fraction: f64| {
            (count as f64 - fraction * pairs.len() as f64).abs() <= 6.0 * (pairs.len() as f64).sqrt()
        };
        let sample = rdd.sample(false, 0.3, 7).values().collect().unwrap();
        assert!(sample.is_sorted_by(|a, b| a < b) && is_about(sample.len(), 0.3));
        assert_same(rdd.sample(false, 0.3, 7).values(), sample);
        assert!(is_about(rdd.sample(true, 2.0, 7).count().unwrap() as usize, 2.0));

        let parts = Vec::from_iter(rdd.random_split(&[1.0, 3.0], 7).iter().map(|part| part.collect().unwrap()));
        assert!(is_about(parts[0].len(), 0.25) && sorted(parts.concat()) == sorted(pairs.to_vec()));
        assert_eq!(BTreeSet::from_iter(rdd.take_sample(false, 8, 7).unwrap()).len(), pairs.len().min(8));
        assert_eq!(rdd.take_sample(true, 8, 7).unwrap().len(), if pairs.is_empty() { 0 } else { 8 });

        let (fractions, of_key) =
            (HashMap::from([(0, 1.0), (1, 0.5)]), |key| pairs.iter().filter(|pair| pair.0 == key).count());
        let rough = rdd.sample_by_key(false, fractions.clone(), 7).keys().collect().unwrap();
        assert!(rough.iter().all(|key| *key < 2) && rough.iter().filter(|key| **key == 0).count() == of_key(0));
        assert_same_bag(
            rdd.sample_by_key_exact(false, fractions, 7).keys(),
            [vec![0; of_key(0)], vec![1; of_key(1).div_ceil(2)]].concat(),
        );
    });
    let estimate = context().range(0..100_000, 4).key_by(|_| ()).count_approx_distinct_by_key().first().unwrap().1;
    assert!(estimate.abs_diff(100_000) < 5000, "{estimate}");
}

#[test]
fn a_table_beyond_the_cache_folds_known_and_new_keys_in_order() {
    let (context, mut rng) = (context(), Rng::with_seed(3));
    // Keys repeat, and new ones keep coming, so that the table grows between look-ups.
    let pairs = Vec::from_iter((0..1_200_000u64).map(|value| (rng.u64(..=value / 8), value)));
    let fold = |a: u64, b: u64| a.wrapping_mul(31).wrapping_add(b);
    let mut expected = BTreeMap::new();
    pairs
        .iter()
        .for_each(|&(key, value)| _ = expected.entry(key).and_modify(|it| *it = fold(*it, value)).or_insert(value));
    let found = context.parallelize(pairs, 1).reduce_by_key(fold).collect().unwrap();
    assert!(sorted(found) == Vec::from_iter(expected));
}
