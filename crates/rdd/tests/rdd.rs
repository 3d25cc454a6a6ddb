//! The RDD core against plain `Vec` and `BTreeMap` code, and its promises about how work is done.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rddql_rdd::{Cancellation, Context, Error, HashPartitioner, Rdd, StageOutput, Step, one_chunk};

fn context() -> Context {
    Context::new(3, usize::MAX).unwrap()
}

/// `0..len` through a step that counts the elements which it computes.
fn counted(len: u64, partitions: usize) -> (Rdd<u64>, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let count = move |number| {
        counter.fetch_add(1, Relaxed);
        number
    };
    (context().parallelize((0..len).collect(), partitions).map(count), calls)
}

fn shuffles<T: Send + 'static>(rdd: &Rdd<T>) -> usize {
    rdd.stages().0.iter().filter(|stage| matches!(stage.output, StageOutput::Shuffle(_))).count()
}

#[test]
fn operations_agree_with_sequential_code() {
    let (context, mut rng) = (context(), fastrand::Rng::with_seed(1));
    for len in [0, 1, 7, 1000, 70_000] {
        let pairs: Vec<(u16, u32)> = (0..len).map(|value| (rng.u16(..300), value)).collect();
        let rdd = context.parallelize(pairs.clone(), rng.usize(1..12));

        let narrow = rdd.filter(|pair| pair.0 % 2 == 0).flat_map(|pair| [pair.1; 2]).union(&rdd.map(|pair| pair.1));
        let doubled = pairs.iter().filter(|pair| pair.0 % 2 == 0).flat_map(|pair| [pair.1; 2]);
        assert_eq!(narrow.collect().unwrap(), doubled.chain(0..len).collect::<Vec<_>>());

        let mut groups = BTreeMap::<u16, Vec<u32>>::new();
        pairs.iter().for_each(|&(key, value)| groups.entry(key).or_default().push(value));
        let grouped = rdd.group_by_key(HashPartitioner(5)).sort_by_key().collect().unwrap();
        assert_eq!(grouped, Vec::from_iter(groups.clone()));

        let sums =
            rdd.combine_by_key(u64::from, |sum, value| *sum += u64::from(value), |a, b| *a += b, HashPartitioner(4));
        let expected = groups.iter().map(|(key, values)| (*key, values.iter().copied().map(u64::from).sum()));
        assert_eq!(sums.sort_by_key().collect().unwrap(), expected.collect::<Vec<_>>());

        let mut sorted = pairs;
        sorted.sort();
        assert_eq!(rdd.sort_by_key().collect().unwrap(), sorted);
        for count in [0, 10, 5000] {
            assert_eq!(rdd.take_ordered(count).unwrap(), sorted[..count.min(sorted.len())]);
        }
    }
}

#[test]
fn a_partition_knows_its_index() {
    let indexed = context().parallelize(vec![(); 6], 3).map_partitions_with_index(|index, _| one_chunk(vec![index]));
    assert_eq!(indexed.collect().unwrap(), [0, 1, 2]);
}

#[test]
fn narrow_steps_are_lazy_and_fuse() {
    let (numbers, calls) = counted(100, 4);
    let odd = numbers.map(|number| number + 1).filter(|number| number % 2 == 1);
    assert_eq!(calls.load(Relaxed), 0);
    assert_eq!(odd.stages().0.len(), 1);
    assert_eq!((odd.collect().unwrap().len(), calls.load(Relaxed)), (50, 100));
}

#[test]
fn a_cache_serves_children_made_before_it() {
    let (numbers, calls) = counted(100, 4);
    let twice = numbers.union(&numbers);
    numbers.cache();
    assert_eq!((twice.collect().unwrap().len(), twice.collect().unwrap().len()), (200, 200));
    assert_eq!(calls.load(Relaxed), 100);
}

#[test]
fn an_equal_partitioner_removes_the_shuffle() {
    let placed = counted(100, 4).0.map(|number| (number % 10, number)).partition_by(HashPartitioner(3));
    let grouped = placed.partition_by(HashPartitioner(3)).group_by_key(HashPartitioner(3));
    assert_eq!((shuffles(&grouped), grouped.collect().unwrap().len()), (1, 10));
    assert_eq!(shuffles(&placed.group_by_key(HashPartitioner(4))), 2);
}

#[test]
fn a_broadcast_is_computed_once_before_its_readers() {
    let (numbers, calls) = counted(100, 4);
    let total = numbers.broadcast(Step::new("sum"), |all, _| Ok(all.iter().sum::<u64>()));
    let step = Step::new("read").reading(&total);
    let read = numbers
        .context()
        .parallelize(vec![(); 3], 3)
        .transform(step, move |_, _, _| Ok(one_chunk(vec![**total.value()])));
    assert_eq!((read.collect().unwrap(), calls.load(Relaxed)), (vec![4950; 3], 100));
}

#[test]
fn reading_the_start_does_not_compute_the_rest() {
    let (numbers, calls) = counted(100_000, 1000);
    assert_eq!(numbers.leading(Step::new("take"), 150).collect().unwrap(), Vec::from_iter(0..200));
    assert!(calls.load(Relaxed) <= 1200, "{calls:?}");
}

#[test]
fn a_slow_reader_holds_back_the_tasks() {
    let (numbers, calls) = counted(2_000_000, 1);
    let mut stream = numbers.stream(Cancellation::default()).unwrap();
    stream.next().unwrap().unwrap();
    // With one partition parked, the threads are free for another job.
    assert_eq!(numbers.context().parallelize(vec![1, 2, 3], 3).collect().unwrap(), [1, 2, 3]);
    assert!(calls.load(Relaxed) < 200_000, "{calls:?}");
    assert_eq!(stream.map(|chunk| chunk.unwrap().len()).sum::<usize>(), 2_000_000 - 4096);
}

#[test]
fn failures_are_errors_and_leave_the_context_usable() {
    let numbers = counted(100, 4).0;
    let panicking = numbers.map(|number| if number == 60 { panic!("sixty") } else { (number, ()) });
    assert!(matches!(panicking.collect(), Err(Error::Panicked(message)) if message == "sixty"));
    assert!(matches!(panicking.sort_by_key().collect(), Err(Error::Panicked(_))));

    let inner = numbers.clone();
    let nested = numbers.map(move |_| matches!(inner.collect(), Err(Error::NestedAction)));
    assert_eq!(nested.collect().unwrap(), [true; 100]);
}

#[test]
fn cancellation_stops_a_running_stage() {
    let (cancellation, (numbers, calls)) = (Cancellation::default(), counted(1_000_000, 100));
    let trigger = cancellation.clone();
    let keyed = numbers.map(move |number| (number, trigger.cancel()));
    assert!(matches!(keyed.partition_by(HashPartitioner(2)).stream(cancellation), Err(Error::Cancelled)));
    assert!(calls.load(Relaxed) < 50_000, "{calls:?}");
}

#[test]
fn state_is_reserved_from_the_budget_and_given_back() {
    let context = Context::new(2, 100_000).unwrap();
    let shuffled =
        |len: u64| context.parallelize((0..len).map(|key| (key, key)).collect(), 4).partition_by(HashPartitioner(2));
    assert!(matches!(shuffled(10_000).collect(), Err(Error::OutOfMemory { step: "partitionBy", .. })));
    assert_eq!(context.memory_used(), 0);
    let small = shuffled(1000);
    assert_eq!((small.collect().unwrap().len(), context.memory_used()), (1000, 16_000));
}
