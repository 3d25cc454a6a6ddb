//! The jobs as plain rayon loops over hash maps, with everything in memory.

use std::hash::Hash;
use std::ops::AddAssign;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::{DAMPING, FEW_KEYS, LINKS_PER_PAGE, ROUNDS, Result, checksum, key, link};

pub fn run(job: &str, size: i64, text: &str) -> Result<i64> {
    let pairs = |keys| (0..size as usize).into_par_iter().map(move |row| (key(row as i64, keys), row as i64));
    Ok(match job {
        "word_count" => {
            let text = std::fs::read_to_string(text)?;
            let counts = totals(text.par_lines().flat_map_iter(str::split_whitespace).map(|word| (word, 1)));
            counts.into_par_iter().map(|(word, count)| checksum((word.len() as i64, count))).sum()
        }
        "few_keys" => totals(pairs(FEW_KEYS)).into_par_iter().map(checksum).sum(),
        "many_keys" => totals(pairs(size / 5)).into_par_iter().map(checksum).sum(),
        "join" => {
            let small: HashMap<i64, i64> = (0..size / 10).into_par_iter().map(|key| (key, 7 * key)).collect();
            pairs(size / 5).filter_map(|(key, row)| Some(checksum((row, *small.get(&key)?)))).sum()
        }
        "sort_by_key" => {
            let mut all: Vec<_> = pairs(size).collect();
            all.par_sort_by_key(|(key, _)| *key);
            all.into_par_iter().map(checksum).sum()
        }
        "page_rank" => page_rank(size),
        _ => return Err("no such job".into()),
    })
}

fn totals<K: Hash + Eq + Send, V: AddAssign + Default + Send>(
    pairs: impl ParallelIterator<Item = (K, V)>,
) -> HashMap<K, V> {
    let add = |mut totals: HashMap<K, V>, (key, value)| {
        *totals.entry(key).or_default() += value;
        totals
    };
    pairs.fold(HashMap::default, add).reduce_with(|a, b| b.into_iter().fold(a, add)).unwrap_or_default()
}

fn page_rank(edges: i64) -> i64 {
    let mut links: HashMap<i64, Vec<i64>> = HashMap::default();
    for (page, target) in (0..edges).map(|edge| link(edge, edges / LINKS_PER_PAGE)) {
        links.entry(page).or_default().push(target);
    }
    let mut ranks: HashMap<i64, f64> = links.keys().map(|&page| (page, 1.0)).collect();
    for _ in 0..ROUNDS {
        let shares = links.par_iter().flat_map_iter(|(page, targets)| {
            let share = ranks[page] / targets.len() as f64;
            targets.iter().map(move |&target| (target, share))
        });
        ranks = totals(shares);
        ranks.par_iter_mut().for_each(|(_, rank)| *rank = 1.0 - DAMPING + DAMPING * *rank);
    }
    ranks.values().map(|rank| rank * rank).sum::<f64>() as i64
}
