//! `EXPLAIN` in each of its formats.

use serde_json::Value;

use crate::{printed, rddql};

const JOIN: &str = "SELECT o_orderpriority, sum(l_quantity) FROM orders JOIN lineitem ON l_orderkey = o_orderkey \
    WHERE o_orderdate < DATE '1993-01-01' AND o_comment <> '</td><script>\"\\' GROUP BY 1";

#[test]
fn text_fits_80_columns_and_marks_one_slowest_step() {
    for statement in ["EXPLAIN", "EXPLAIN ANALYZE", "EXPLAIN (ANALYZE, FORMAT text)"] {
        let text = printed("table", &format!("{statement} {JOIN}"));
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        assert!(
            text.contains("key filter on l_orderkey <- stage 1") && text.contains("into the shuffle of combineByKey")
        );
        assert_eq!(text.matches("slowest step").count(), usize::from(statement.contains("ANALYZE")));
    }
    assert!(printed("table", "EXPLAIN (SELECT 1) UNION ALL (FROM range(2))").contains("union"));
}

#[test]
fn json_has_each_step_and_task() {
    let plan: Value = serde_json::from_str(&printed("csv", &format!("EXPLAIN ANALYZE (FORMAT json) {JOIN}"))).unwrap();
    let (first, last) = (&plan["stages"][0], &plan["stages"][2]);
    assert_eq!((&first["output"], &first["steps"][0]["name"]), (&"broadcast".into(), &"scan".into()));
    assert_eq!(
        (&plan["rows"], &last["steps"][0]["rows"], &last["steps"][0]["reads"][0]),
        (&5.into(), &5.into(), &2.into())
    );
    assert!(first["tasks"][0]["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn dot_and_html_keep_text_as_text() {
    let dot = printed("table", &format!("EXPLAIN (FORMAT dot) {JOIN}"));
    assert!(dot.contains(r#"<script>\"\\'"#) && dot.contains("2 -> 3 [label=\" shuffle\"]"), "{dot}");
    let page = printed("table", &format!("EXPLAIN (ANALYZE, FORMAT html) {JOIN}"));
    assert!(page.contains("&lt;/td&gt;&lt;script&gt;&quot;") && page.contains("class=\"task\""), "{page}");
    assert!(["<script", "src=", "http"].iter().all(|outside| !page.contains(outside)), "{page}");
    assert!(rddql(&["-c", "EXPLAIN (FORMAT yaml) SELECT 1"], "").2.contains("no option FORMAT yaml"));
}
