//! Window frames against the rows that their definition picks, across pages and under a tiny budget.

use crate::support::{Database, ints, lines, text};

#[derive(Clone, Copy)]
struct Row {
    id: i64,
    part: i64,
    key: Option<i64>,
    value: Option<i64>,
}

/// A distance from the current row, or `None` for no bound.
type Bound = Option<i64>;

fn spelled(bound: Bound, unbounded: &str) -> String {
    match bound {
        None => format!("UNBOUNDED {unbounded}"),
        Some(0) => "CURRENT ROW".into(),
        Some(distance) => format!("{} {}", distance.abs(), if distance < 0 { "PRECEDING" } else { "FOLLOWING" }),
    }
}

/// The values in the frame of one row of a sorted partition. `places` measures each row in the frame's units.
fn frame(rows: &[Row], places: &[i64], own: usize, (start, end): (Bound, Bound), exclude: &str) -> Vec<Option<i64>> {
    let first = start.map_or(0, |distance| places.partition_point(|place| *place < places[own] + distance));
    let last = end.map_or(rows.len(), |distance| places.partition_point(|place| *place <= places[own] + distance));
    let is_excluded = |other: usize| match exclude {
        "CURRENT ROW" => other == own,
        "GROUP" => rows[other].key == rows[own].key,
        "TIES" => rows[other].key == rows[own].key && other != own,
        _ => false,
    };
    (first..last).filter(|&other| !is_excluded(other)).map(|other| rows[other].value).collect()
}

const CALLS: &str = "count(*) OVER w, sum(v) OVER w, sum(v / 4) OVER w * 4, min(v) OVER w, count(DISTINCT v) OVER w, \
                     max(v) FILTER (WHERE v < 50) OVER w, first_value(v) OVER w, last_value(v IGNORE NULLS) OVER w";

fn results(frame: &[Option<i64>]) -> String {
    let values = || frame.iter().flatten().copied();
    let (sum, distinct) =
        (values().reduce(|a, b| a + b), values().fold(0u128, |seen, value| seen | 1 << value).count_ones());
    let cells = [
        text(Some(frame.len())),
        text(sum),
        text(sum.map(|sum| format!("{sum}.0"))),
        text(values().min()),
        text(Some(distinct)),
        text(values().filter(|value| *value < 50).max()),
        text(frame.first().copied().flatten()),
        text(values().next_back()),
    ];
    cells.join("|")
}

fn check(database: &Database, len: i64, parts: i64, frames: usize) {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    let mut maybe = |below: i64| (rng.u8(..6) > 0).then(|| rng.i64(0..below));
    let mut rows =
        Vec::from_iter((0..len).map(|id| Row { id, part: id * id % parts, key: maybe(len / 4), value: maybe(100) }));
    let column = |read: fn(&Row) -> Option<i64>| ints(rows.iter().map(read));
    let columns = vec![
        ("id", column(|r| Some(r.id))),
        ("p", column(|r| Some(r.part))),
        ("k", column(|r| r.key)),
        ("v", column(|r| r.value)),
    ];
    database.add("t", columns, 100);
    rows.sort_by_key(|row| (row.part, row.key.is_none(), row.key));

    for _ in 0..frames {
        let (units, exclude) = (
            ["ROWS", "RANGE", "GROUPS"][rng.usize(..3)],
            ["NO OTHERS", "CURRENT ROW", "GROUP", "TIES"][rng.usize(..4)],
        );
        let mut distances = [rng.i64(-len..len) >> rng.u8(..10), rng.i64(-len..len) >> rng.u8(..10)];
        distances.sort_unstable();
        let bounds = distances.map(|distance| (rng.u8(..5) > 0).then_some(distance));
        let mut expected = Vec::new();
        for rows in rows.chunk_by(|a, b| a.part == b.part) {
            let groups =
                rows.chunk_by(|a, b| a.key == b.key).zip(0..).flat_map(|(peers, group)| vec![group; peers.len()]);
            let places: Vec<i64> = match units {
                "ROWS" => (0..rows.len() as i64).collect(),
                "GROUPS" => groups.collect(),
                _ => rows.iter().map(|row| row.key.unwrap_or(i64::MAX / 2)).collect(),
            };
            // A NULL is no distance from other NULLs, and any distance from it is NULL again.
            let bounds = |own: usize| {
                bounds.map(|bound| bound.map(|by| if units == "RANGE" && rows[own].key.is_none() { 0 } else { by }))
            };
            expected.extend(
                (0..rows.len())
                    .map(|own| (rows[own].id, results(&frame(rows, &places, own, bounds(own).into(), exclude)))),
            );
        }
        expected.sort();
        // Peers keep the input's order, so every function has one right answer.
        let window = format!(
            "{} ORDER BY k {units} BETWEEN {} AND {} EXCLUDE {exclude}",
            if parts > 1 { "PARTITION BY p" } else { "" },
            spelled(bounds[0], "PRECEDING"),
            spelled(bounds[1], "FOLLOWING"),
        );
        let found = lines(&database.query(&format!("SELECT {CALLS} FROM t WINDOW w AS ({window}) ORDER BY id")));
        assert_eq!(found.len(), expected.len());
        found
            .iter()
            .zip(&expected)
            .for_each(|(found, (id, expected))| assert_eq!(found, expected, "row {id} of {window}"));
    }
}

#[test]
fn frames_within_one_page() {
    check(&Database::new(), 600, 7, 30);
    check(&Database::new(), 500, 1, 30);
}

#[test]
fn frames_across_pages_that_spill() {
    check(&Database::limited(20_000), 900, 2, 12);
    check(&Database::limited(20_000), 1000, 1, 12);
}

#[test]
fn ranks_and_shifts_across_pages() {
    let database = Database::limited(50_000);
    database.add("t", vec![("n", ints((0..3000).rev().map(Some)))], 70);
    let calls = "row_number() OVER w, rank() OVER w, dense_rank() OVER w, ntile(7) OVER w, round(cume_dist() OVER w * 3000)::INT, \
                 lag(n // 3, 1500, -1) OVER w, lead(CASE WHEN n % 999 < 3 THEN n // 3 END, 3 IGNORE NULLS) OVER w";
    let expected = (0..3000).map(|row: i64| {
        let (group, tile) = (row / 3, if row < 4 * 429 { row / 429 } else { 4 + (row - 4 * 429) / 428 });
        let (lagged, led) =
            (if row < 1500 { -1 } else { group - 500 }, (row + 1..3000).filter(|later| later % 999 < 3).nth(2));
        format!(
            "{}|{}|{}|{}|{}|{lagged}|{}",
            row + 1,
            group * 3 + 1,
            group + 1,
            tile + 1,
            group * 3 + 3,
            text(led.map(|row| row / 3))
        )
    });
    let sql = format!("SELECT {calls} FROM t WINDOW w AS (ORDER BY n // 3) ORDER BY 1");
    assert_eq!(lines(&database.query(&sql)), Vec::from_iter(expected));
}

#[test]
fn aggregates_that_slide_or_prune_equal_those_of_the_gathered_frame() {
    let database = Database::new();
    let mut rng = fastrand::Rng::with_seed(7);
    let values = Vec::from_iter((0..700).map(|row| (row / 50 != 3 && rng.u8(..6) > 0).then(|| rng.i64(0..40))));
    database.add("t", vec![("id", ints((0..700).map(Some))), ("v", ints(values.into_iter()))], 100);
    let odd = "CASE v WHEN 0 THEN '-inf' WHEN 1 THEN 'inf' WHEN 2 THEN 'nan' ELSE v / 4 END";
    let calls = [
        "round(entropy(v) OVER w, 9)".into(),
        "mad(v) OVER w".into(),
        format!("mad({odd}) OVER w"),
        "mad(DISTINCT v) OVER w".into(),
        "median(DISTINCT v) OVER w".into(),
        "avg(DISTINCT v) OVER w".into(),
        "sum(DISTINCT v::HUGEINT * 1000000000000000000) OVER w".into(),
        format!("sum(DISTINCT {odd}) OVER w"),
        "max(v, 3) OVER w".into(),
        "arg_min(v, 'a long text ' || (id * 7919 % 701), 4) OVER w".to_string(),
    ];
    for (call, width) in calls.iter().flat_map(|call| [(call, 21), (call, 200)]) {
        let window = format!("w AS (ORDER BY id ROWS {width} PRECEDING)");
        let framed = format!("SELECT {call} FROM t WINDOW {window} ORDER BY id");
        let pairs = format!("(SELECT id AS own FROM t) JOIN t ON id BETWEEN own - {width} AND own");
        let grouped = format!("SELECT {} FROM {pairs} GROUP BY own ORDER BY own", call.replace(" OVER w", ""));
        assert_eq!(lines(&database.query(&framed)), lines(&database.query(&grouped)), "{call}");
    }
}
