//! `rdd-jobs rddql|rayon JOB SIZE TEXT` runs one job of `race_rdds.py`, and prints its seconds and a checksum.

mod by_hand;
mod on_rdds;

use std::time::Instant;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const FEW_KEYS: i64 = 1000;
const LINKS_PER_PAGE: i64 = 10;
const ROUNDS: usize = 10;
const DAMPING: f64 = 0.85;

/// A scrambled number below `bound`, which Python computes alike.
fn key(row: i64, bound: i64) -> i64 {
    let spread = row * 2_654_435_761 % (1 << 32);
    (spread ^ spread >> 15) * 40_503 % 4_294_967_291 % bound
}

/// A page's first link is to the next, so that each page has a rank in every round.
fn link(edge: i64, pages: i64) -> (i64, i64) {
    let page = edge / LINKS_PER_PAGE;
    (page, if edge % LINKS_PER_PAGE == 0 { (page + 1) % pages } else { key(edge, pages) })
}

/// What a pair of a result adds to the checksum.
fn checksum((a, b): (i64, i64)) -> i64 {
    (a % 1000 + 1) * (b % 1000)
}

fn main() -> Result<()> {
    let [_, engine, job, size, text] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: rdd-jobs rddql|rayon JOB SIZE TEXT".into());
    };
    let run = if engine == "rddql" { on_rdds::run } else { by_hand::run };
    let start = Instant::now();
    let answer = run(job, size.parse()?, text)?;
    println!("{} {answer}", start.elapsed().as_secs_f64());
    Ok(())
}
