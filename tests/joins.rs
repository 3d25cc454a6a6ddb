//! Every kind of join against nested loops, by each strategy, with each side grouped and each kind of index.

use crate::support::{Database, counter, ints, lines, sorted, text, texts};

#[derive(Clone, Copy)]
struct Row {
    id: i64,
    key: Option<i64>,
    value: Option<i64>,
}

/// Has the key three ways: dense, sparse, and as text that is short for some keys and long for others.
fn add_table(database: &Database, name: &str, rows: &[Row]) {
    let keys = || rows.iter().map(|row| row.key);
    let columns = vec![
        ("id", ints(rows.iter().map(|row| Some(row.id)))),
        ("dense", ints(keys())),
        ("sparse", ints(keys().map(|key| Some(key?.wrapping_mul(0x5851_f42d_4c95_7f2d))))),
        ("word", texts(keys().map(|key| Some(format!("{}{}", "key ".repeat(key? as usize % 6), key?))))),
        ("value", ints(rows.iter().map(|row| row.value))),
    ];
    database.add(name, columns, 64);
}

fn random_rows(rng: &mut fastrand::Rng, len: i64, keys: Option<i64>) -> Vec<Row> {
    let mut maybe = |value: i64| (rng.u8(..8) > 0).then(|| if value < 0 { rng.i64(0..-value) } else { value });
    (0..len).map(|id| Row { id, key: maybe(keys.map_or(id, |keys| -keys)), value: maybe(-10) }).collect()
}

type Condition = fn(&Row, &Row) -> bool;

const CONDITIONS: [(&str, Condition); 11] = [
    ("a.dense = b.dense", same_key),
    ("a.sparse = b.sparse", same_key),
    ("a.word = b.word AND a.dense = b.dense", same_key),
    ("a.dense = b.dense AND a.value < b.value", |a, b| same_key(a, b) && a.value.is_some() && a.value < b.value),
    ("a.sparse = b.sparse AND a.value = b.value", |a, b| same_key(a, b) && a.value.is_some() && a.value == b.value),
    ("a.dense IS NOT DISTINCT FROM b.dense", |a, b| a.key == b.key),
    ("a.value > b.value + 7", |a, b| a.value.zip(b.value).is_some_and(|(a, b)| a > b + 7)),
    ("a.value BETWEEN b.dense AND b.dense + 1", |a, b| {
        a.value.zip(b.key).is_some_and(|(a, b)| (b..=b + 1).contains(&a))
    }),
    ("a.value >= b.value AND a.id < b.dense", |a, b| b.value.is_some() && a.value >= b.value && Some(a.id) < b.key),
    ("a.dense = b.dense AND a.id / 9 <= b.value", |a, b| {
        same_key(a, b) && b.value.is_some_and(|value| a.id <= 9 * value)
    }),
    // The quotient fails for rows that the guard keeps from it.
    ("a.value + b.value > a.value AND a.id < 90 // b.value", |a, b| {
        a.value.is_some() && b.value.is_some_and(|b| b > 0 && a.id < 90 / b)
    }),
];

fn same_key(a: &Row, b: &Row) -> bool {
    a.key.is_some() && a.key == b.key
}

/// Each query of one condition, with its rows.
fn cases(left: &[Row], right: &[Row], (on, holds): (&str, Condition)) -> Vec<(String, Vec<String>)> {
    let pairs =
        left.iter().flat_map(|a| right.iter().filter(move |b| holds(a, b)).map(move |b| format!("{}|{}", a.id, b.id)));
    let has_partner = |a: &Row| right.iter().any(|b| holds(a, b));
    let lone_left = || left.iter().filter(|a| !has_partner(a)).map(|a| format!("{}|NULL", a.id));
    let lone_right = || right.iter().filter(|b| !left.iter().any(|a| holds(a, b))).map(|b| format!("NULL|{}", b.id));
    let join = |kind| format!("SELECT a.id, b.id FROM a {kind} JOIN b ON {on}");
    let exists = format!("EXISTS (SELECT 1 FROM b WHERE {on})");
    let ids = |wanted| left.iter().filter(|a| has_partner(a) == wanted).map(|a| text(Some(a.id))).collect();
    vec![
        (join("INNER"), pairs.clone().collect()),
        (join("LEFT"), pairs.clone().chain(lone_left()).collect()),
        (join("RIGHT"), pairs.clone().chain(lone_right()).collect()),
        (join("FULL"), pairs.chain(lone_left()).chain(lone_right()).collect()),
        (format!("SELECT id FROM a WHERE {exists}"), ids(true)),
        (format!("SELECT id FROM a WHERE NOT {exists}"), ids(false)),
        (format!("SELECT id, {exists} FROM a"), left.iter().map(|a| format!("{}|{}", a.id, has_partner(a))).collect()),
    ]
}

#[test]
fn joins_agree_with_nested_loops() {
    let mut rng = fastrand::Rng::with_seed(7);
    // Rows and distinct keys on each side. With no count, the keys are unique.
    for shape in [
        [(300, Some(40)), (30, None)],
        [(30, None), (300, Some(40))],
        [(200, Some(3)), (150, Some(4))],
        [(20, Some(9)), (0, None)],
        [(1, None), (20, Some(2))],
    ] {
        let [left, right] = shape.map(|(len, keys)| random_rows(&mut rng, len, keys));
        let ways = every_way(&left, &right);
        for (sql, expected) in CONDITIONS.into_iter().flat_map(|condition| cases(&left, &right, condition)) {
            for (way, database) in &ways {
                assert_eq!(sorted(lines(&database.query(&sql))), sorted(expected.clone()), "{way} {shape:?}: {sql}");
            }
        }
    }
}

/// The tables `a` and `b` in a session for each way to run a join.
fn every_way(left: &[Row], right: &[Row]) -> [(&'static str, Database); 3] {
    let ways =
        [("streamed", Database::new()), ("partitioned", Database::new()), ("in slices", Database::limited(6000))];
    ways[1].1.query("SET join_strategy = partitioned");
    for (_, database) in &ways {
        add_table(database, "a", left);
        add_table(database, "b", right);
    }
    ways
}

#[test]
fn an_asof_join_finds_the_nearest_row() {
    let mut rng = fastrand::Rng::with_seed(8);
    let (left, right) = (random_rows(&mut rng, 200, Some(5)), random_rows(&mut rng, 30, Some(4)));
    let ways = every_way(&left, &right);
    for (op, allowed) in [(">=", -9..=0), (">", -9..=-1), ("<=", 0..=9), ("<", 1..=9)] {
        let nearest = |a: &Row| {
            let distances = right.iter().filter(|b| same_key(a, b)).filter_map(|b| Some(b.value? - a.value?));
            Some(
                a.value?
                    + distances.filter(|distance| allowed.contains(distance)).min_by_key(|distance| distance.abs())?,
            )
        };
        let expected = sorted(left.iter().map(|a| format!("{}|{}", a.id, text(nearest(a)))).collect());
        let sql = format!("SELECT a.id, b.value FROM a ASOF LEFT JOIN b ON a.word = b.word AND a.value {op} b.value");
        ways.iter()
            .for_each(|(way, database)| assert_eq!(sorted(lines(&database.query(&sql))), expected, "{way}: {sql}"));
    }
}

/// Nested loops would try forty billion pairs.
#[test]
fn range_joins_search_instead_of_looping() {
    let database = Database::new();
    for (condition, rows) in
        [("a.n BETWEEN b.n - 1 AND b.n", "399999"), ("a.n >= b.n AND a.n * 2 < b.n * 2 + 3", "399999")]
    {
        let query =
            database.query(&format!("SELECT count(*) FROM range(200000) a(n) JOIN range(200000) b(n) ON {condition}"));
        assert_eq!((lines(&query), counter(&query, "rows in order")), (vec![rows.into()], 200_000));
    }
}

/// A thousand rows in `a` and ten in `b`, each with its id as its key.
fn numbered() -> Database {
    let database = Database::new();
    for (name, len) in [("a", 1000), ("b", 10)] {
        add_table(&database, name, &Vec::from_iter((0..len).map(|id| Row { id, key: Some(id), value: None })));
    }
    database
}

fn rows_of(query: &rddql::Query, step: &str) -> Vec<usize> {
    query.stages().steps().filter(|each| each.name == step).map(|each| each.rows).collect()
}

#[test]
fn a_partitioned_join_passes_both_sides_through_union_and_group_by_key() {
    let database = numbered();
    database.query("SET join_strategy = partitioned");
    let query = database.query("SELECT a.id FROM a JOIN b USING (dense)");
    assert_eq!(lines(&query).len(), 10);
    assert_eq!(rows_of(&query, "mapValues"), [10, 1000]);
    assert_eq!(rows_of(&query, "union"), [1010]);
    assert_eq!(rows_of(&query, "groupByKey"), [1010]);
    assert_eq!(rows_of(&query, "flatMapValues"), [10]);
}

#[test]
fn a_streamed_join_filters_its_scan_by_the_keys_of_the_smaller_side() {
    let database = numbered();
    for (key, index) in [("dense", "rows in a bitmap"), ("sparse", "rows in a hash table")] {
        let query = database.query(&format!("SELECT a.id FROM a JOIN b USING ({key})"));
        assert_eq!(lines(&query).len(), 10);
        assert_eq!((rows_of(&query, "scan"), counter(&query, index)), (vec![10, 10], 10));
    }
}

#[test]
fn a_key_filter_stops_at_a_limit() {
    let sql = "SELECT b.id FROM b JOIN (SELECT dense FROM a ORDER BY dense DESC LIMIT 995) USING (dense) ORDER BY 1";
    assert_eq!(lines(&numbered().query(sql)), ["5", "6", "7", "8", "9"]);
}

#[test]
fn a_scalar_subquery_may_give_only_one_row() {
    let failure = numbered().query("SELECT (SELECT id FROM a WHERE a.id % 10 = b.id) FROM b").collect().unwrap_err();
    assert!(failure.to_string().contains("more than one row"), "{failure}");
}

#[test]
fn a_sum_is_a_second_key_and_is_exact() {
    let database = Database::new();
    let days = [1, 2, 3, 7, i64::MAX - 1, i64::MAX].map(Some);
    database.add("t", vec![("shop", ints([Some(1); 6])), ("day", ints(days))], 4);
    for join in ["JOIN t b ON", ", t b WHERE"] {
        let query = database.query(&format!("SELECT b.day FROM t a {join} a.shop = b.shop AND a.day = b.day + 1"));
        assert_eq!(sorted(lines(&query)), ["1".to_string(), "2".to_string(), (i64::MAX - 1).to_string()]);
        assert!(query.stages().steps().any(|step| step.name == "groupByKey" && step.detail.contains("day")));
    }
}
