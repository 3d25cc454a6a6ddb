//! What is computed, and when: laziness, fusion, persistence and back-pressure.

use rddql_rdd::{Cancellation, Codec, HashPartitioner, Step, StorageLevel, one_chunk};

use crate::{context, counted, limited, shuffles};

#[test]
fn narrow_steps_are_lazy_and_fuse() {
    let (numbers, calls) = counted(&context(), 100, 4);
    let odd = numbers.map(|number| number + 1).filter(|number| number % 2 == 1).set_name("odd");
    let sorted = odd.zip_with_index().sort_by_key();
    assert_eq!((calls(), odd.stages().0.len()), (0, 1));
    assert_eq!((odd.count().unwrap(), calls()), (50, 100));
    assert!(sorted.to_debug_string().contains("  filter odd\n"), "{}", sorted.to_debug_string());
}

#[test]
fn a_cache_serves_children_made_before_it_until_it_is_dropped() {
    let (numbers, calls) = counted(&context(), 100, 4);
    let twice = numbers.union(&numbers);
    numbers.cache();
    assert_eq!((twice.count().unwrap(), twice.count().unwrap(), calls()), (200, 200, 100));
    assert_eq!((numbers.storage_level(), numbers.context().memory_used()), (Some(StorageLevel::Memory), 800));
    numbers.unpersist();
    assert_eq!((twice.count().unwrap(), calls(), numbers.context().memory_used()), (200, 300, 0));
}

#[test]
fn each_storage_level_does_its_own_thing_when_memory_is_short() {
    for (level, limit, recomputes, spills) in [
        (StorageLevel::Memory, 100_000, true, false),
        (StorageLevel::MemoryAndDisk, 100_000, false, true),
        (StorageLevel::MemoryAndDisk, usize::MAX, false, false),
        (StorageLevel::Disk, usize::MAX, false, true),
    ] {
        let context = limited(limit);
        let (numbers, calls) = counted(&context, 50_000, 10);
        assert!(numbers.persist(level).collect().unwrap().into_iter().eq(0..50_000));
        assert_eq!((calls() > 50_000, context.bytes_spilled() > 0), (recomputes, spills), "{level:?}");
        assert!(context.memory_used() <= limit);
    }
}

#[test]
fn what_was_read_longest_ago_is_evicted_first() {
    let context = limited(200_000);
    let [(first, first_calls), (second, second_calls), (third, _)] = [(); 3].map(|()| counted(&context, 4000, 1));
    for rdd in [&first, &second, &first, &third, &first] {
        assert_eq!(rdd.cache().count().unwrap(), 4000);
    }
    assert_eq!((second.count().unwrap(), first_calls(), second_calls()), (4000, 4000, 8000));
}

#[test]
fn a_checkpoint_cuts_the_lineage_and_frees_the_parents() {
    let context = context();
    let (numbers, calls) = counted(&context, 1000, 4);
    let totals = numbers.key_by(|number| number % 10).reduce_by_key(|a, b| a + b).checkpoint();
    assert_eq!((totals.is_checkpointed(), shuffles(&totals)), (false, 1));
    assert_eq!(totals.values().sum().unwrap(), 499_500);
    assert_eq!((totals.is_checkpointed(), shuffles(&totals), context.memory_used()), (true, 0, 0));
    assert_eq!((totals.unpersist().count().unwrap(), calls()), (10, 1000));
}

#[test]
fn an_equal_partitioner_removes_the_shuffle() {
    let placed = context().range(0..100, 4).key_by(|number| number % 10).partition_by(HashPartitioner(3));
    let grouped =
        placed.partition_by(HashPartitioner(3)).map_values(|number| number + 1).filter(|_| true).group_by_key();
    assert_eq!((shuffles(&grouped), grouped.count().unwrap()), (1, 10));
    assert_eq!(shuffles(&placed.partition_by(HashPartitioner(4))), 2);
    assert_eq!(shuffles(&placed.map(|pair| pair).group_by_key()), 2);

    let other = placed.context().range(0..5, 2).key_by(|number| *number).partition_by(HashPartitioner(3));
    let joined = placed.join(&other).reduce_by_key(|first, _| first);
    assert_eq!((shuffles(&joined), joined.count().unwrap()), (2, 5));
}

#[test]
fn a_broadcast_is_computed_once_before_its_readers() {
    let context = context();
    let (numbers, calls) = counted(&context, 100, 4);
    let total =
        numbers.broadcast(Step::new("sum"), Codec::SERDE, |all, task| Ok(all.into_vec(task)?.iter().sum::<i64>()));
    let (step, more) = (Step::new("read").reading(&total), context.broadcast(50));
    let read =
        context.range(0..3, 3).transform(step, move |_, _, _| Ok(one_chunk(vec![**total.value() + **more.value()])));
    assert_eq!((read.collect().unwrap(), calls()), (vec![5000; 3], 100));
}

#[test]
fn reading_the_start_does_not_compute_the_rest() {
    let (numbers, calls) = counted(&context(), 100_000, 1000);
    assert_eq!(numbers.take(150).unwrap(), Vec::from_iter(0..150));
    assert_eq!(numbers.leading(Step::new("take"), Codec::SERDE, 30..150).collect().unwrap(), Vec::from_iter(30..200));
    assert!(calls() <= 1200, "{}", calls());
}

#[test]
fn a_slow_reader_holds_back_the_tasks() {
    let (numbers, calls) = counted(&context(), 2_000_000, 1);
    let mut stream = numbers.stream(Cancellation::default()).unwrap();
    stream.next().unwrap().unwrap();
    // With one partition parked, the threads are free for another job.
    assert_eq!(numbers.context().parallelize(vec![1, 2, 3], 3).collect().unwrap(), [1, 2, 3]);
    assert!(calls() < 200_000, "{}", calls());
    assert_eq!(stream.map(|chunk| chunk.unwrap().len()).sum::<usize>(), 2_000_000 - 4096);
    assert_eq!(numbers.stages().progress(), 1.0);
}

#[test]
fn a_lineage_of_ten_thousand_steps_runs_and_is_dropped_on_a_small_stack() {
    let deep = || {
        let step =
            |rdd: rddql_rdd::Rdd<i64>, depth| if depth % 1000 == 0 { rdd.repartition(1) } else { rdd.map(|n| n + 1) };
        let rdd = (0..10_000).fold(context().range(0..2, 1), step);
        assert_eq!(rdd.collect().unwrap(), [9990, 9991]);
        assert_eq!((rdd.take(1).unwrap(), shuffles(&rdd)), (vec![9990], 10));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(deep).unwrap().join().unwrap();
}
