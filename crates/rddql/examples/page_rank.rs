//! Ranks the pages of a small generated web: `cargo run --example page_rank`.

use rddql::rdd::HashPartitioner;

const PAGES: i64 = 10_000;
const DAMPING: f64 = 0.85;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = rddql::Session::new()?;
    let edges = session
        .context()
        .range(0..PAGES, 4)
        .flat_map(|page| [(page + 1) % PAGES, page / 7, page * page % PAGES].map(|to| (page, to)));

    // The links are read in every round, so they are placed and grouped once. Each join then needs no shuffle.
    let links = edges.partition_by(HashPartitioner(8)).group_by_key().cache();
    let mut ranks = links.map_values(|_| 1.0);
    for round in 1..=20 {
        let shares = links.join(&ranks).values().flat_map(|(targets, rank)| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        let add = |total: &mut f64, share| *total += share;
        ranks = shares
            .combine_by_key(|share| share, add, add, HashPartitioner(8))
            .map_values(|total| 1.0 - DAMPING + DAMPING * total);
        if round % 5 == 0 {
            // Forgetting the earlier rounds frees their shuffles.
            ranks = ranks.checkpoint();
        }
    }
    for (page, rank) in ranks.sort_by(|(_, rank)| std::cmp::Reverse((rank * 1e6) as u64)).take(5)? {
        println!("page {page}\t{rank:.3}");
    }
    Ok(())
}
