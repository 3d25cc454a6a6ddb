//! The jobs as a user of the RDD API would write them.

use rddql::rdd::Context;

use crate::{DAMPING, FEW_KEYS, LINKS_PER_PAGE, ROUNDS, Result, checksum, key, link};

pub fn run(job: &str, size: i64, text: &str) -> Result<i64> {
    let session = rddql::Session::new()?;
    let context = session.context();
    let pairs = |rows, keys| context.range(0..rows, 8 * context.threads()).map(move |row| (key(row, keys), row));
    let result = match job {
        "word_count" => {
            let words = context
                .text_file(text)?
                .flat_map(|line| Vec::from_iter(line.split_whitespace().map(|word| (word.to_owned(), 1))));
            words.reduce_by_key(|a, b| a + b).map(|(word, count)| (word.len() as i64, count))
        }
        "few_keys" => pairs(size, FEW_KEYS).reduce_by_key(|a, b| a + b),
        "many_keys" => pairs(size, size / 5).reduce_by_key(|a, b| a + b),
        "join" => {
            let small = context.range(0..size / 10, context.threads()).map(|key| (key, 7 * key));
            pairs(size, size / 5).join(&small).values()
        }
        "sort_by_key" => pairs(size, size).sort_by_key(),
        "page_rank" => return page_rank(context, size),
        _ => return Err("no such job".into()),
    };
    Ok(result.map(checksum).reduce(|a, b| a + b)?)
}

fn page_rank(context: &Context, edges: i64) -> Result<i64> {
    let pages = edges / LINKS_PER_PAGE;
    let links = context.range(0..edges, 8 * context.threads()).map(move |edge| link(edge, pages));
    let links = links.group_by_key().cache();
    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..ROUNDS {
        let shares = links.join(&ranks).values().flat_map(|(targets, rank)| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        ranks = shares.reduce_by_key(|a, b| a + b).map_values(|total| 1.0 - DAMPING + DAMPING * total);
    }
    Ok(ranks.values().map(|rank| rank * rank).reduce(|a, b| a + b)? as i64)
}
