//! Failures: which are tried again, which end the job, and what is left afterwards.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rddql_rdd::{Cancellation, Config, Context, Error, Faults, HashPartitioner, Rdd};

use crate::{context, counted, limited};

/// Fails with `kind` the first so many times that it meets one number.
fn flaky(numbers: &Rdd<i64>, kind: io::ErrorKind, times: usize) -> Rdd<i64> {
    let met = AtomicUsize::new(0);
    numbers.try_map(
        move |n| if n == 9000 && met.fetch_add(1, Relaxed) < times { Err(io::Error::from(kind)) } else { Ok(n) },
    )
}

#[test]
fn a_transient_failure_is_retried_with_no_row_lost_or_doubled() {
    let context = context();
    let numbers = || flaky(&context.range(0..30_000, 3), io::ErrorKind::TimedOut, 2);
    assert!(numbers().collect().unwrap().into_iter().eq(0..30_000));
    assert!(numbers().to_local_iterator().unwrap().map(Result::unwrap).eq(0..30_000));
    assert_eq!(numbers().key_by(|n| n % 2).count_by_key().unwrap()[&0], 15_000);
}

#[test]
fn retries_end_and_other_failures_get_none() {
    let (numbers, calls) = counted(&context(), 9001, 1);
    assert!(matches!(flaky(&numbers, io::ErrorKind::InvalidData, 1).count(), Err(Error::Task(_))));
    assert_eq!(calls(), 9001);
    assert!(matches!(flaky(&numbers, io::ErrorKind::TimedOut, usize::MAX).count(), Err(Error::Task(_))));
    assert_eq!(calls(), 5 * 9001);
}

#[test]
fn an_accumulator_counts_each_element_once_through_retries_and_losses() {
    let faults = Some(Faults { seed: 1, probability: 0.1 });
    let context = Context::new(Config { threads: 3, faults, ..Config::default() }).unwrap();
    let ((numbers, calls), seen) = (counted(&context, 50_000, 10), context.long_accumulator());
    let counter = seen.clone();
    let totals =
        numbers.map(move |n| (counter.add(1), n)).cache().map(|((), n)| (n % 100, n)).reduce_by_key(|a, b| a + b);
    assert_eq!(totals.values().sum().unwrap(), (0..50_000).sum());
    assert!(seen.value() == 50_000 && calls() > 50_000, "{} of {}", seen.value(), calls());

    let (sum, list) = (context.double_accumulator(), context.collection_accumulator());
    context.range(0..4, 4).foreach(|n| (sum.add(n as f64), list.add(vec![n])).0).unwrap();
    assert_eq!((sum.value(), crate::sorted(list.value())), (6.0, vec![0, 1, 2, 3]));
}

#[test]
fn failures_are_errors_and_leave_the_context_usable() {
    let numbers = context().range(0..100, 4);
    let panicking = numbers.map(|number| if number == 60 { panic!("sixty") } else { (number, ()) });
    assert!(matches!(panicking.collect(), Err(Error::Panicked(message)) if message == "sixty"));
    assert!(matches!(panicking.sort_by_key().first(), Err(Error::Panicked(_))));

    // A closure that sees its elements end early must not pass that off as a result.
    let failing = numbers.try_filter(|&number| if number == 60 { Err("sixty") } else { Ok(true) });
    assert!(matches!(failing.map_partitions(|all| [all.count()]).collect(), Err(Error::Task(_))));
    assert!(matches!(numbers.try_foreach(|_| Err("no")), Err(Error::Task(_))));

    let inner = numbers.clone();
    let nested = numbers.map(move |_| matches!(inner.collect(), Err(Error::NestedAction)));
    assert_eq!(nested.collect().unwrap(), [true; 100]);
}

#[test]
fn cancellation_stops_a_running_stage() {
    let (cancellation, (numbers, calls)) = (Cancellation::default(), counted(&context(), 1_000_000, 100));
    let trigger = cancellation.clone();
    let keyed = numbers.map(move |number| (number, trigger.cancel()));
    assert!(matches!(keyed.partition_by(HashPartitioner(2)).stream(cancellation), Err(Error::Cancelled)));
    assert!(calls() < 50_000, "{}", calls());
}

#[test]
fn what_cannot_fit_names_its_step_and_gives_its_memory_back() {
    let context = limited(2_000_000);
    let one_key = context.range(0..40_000, 4).map(|_| ((), "x".repeat(1000))).group_by_key();
    let failure = one_key.count().unwrap_err();
    assert_eq!(failure.to_string(), "groupByKey needs more memory than the limit of 2.0 MB leaves");
    drop(one_key);
    assert_eq!(context.memory_used(), 0);
}

#[test]
fn a_folder_that_takes_no_spill_is_named() {
    let config = Config { memory_limit: 1000, temp_dir: "/no/such/folder".into(), ..Config::default() };
    let failure = Context::new(config).unwrap().range(0..10_000, 2).distinct().count().unwrap_err().to_string();
    assert!(failure.starts_with("cannot spill to /no/such/folder") && failure.ends_with("--temp-dir"), "{failure}");
}
