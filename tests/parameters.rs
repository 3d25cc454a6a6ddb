//! Parameters are values, never text in the statement.

use rddql::{Parameter, Query, Result, Session, Type, Value};

use crate::support::lines;

fn failure(query: Result<Query>) -> String {
    query.and_then(|query| query.collect()).unwrap_err().to_string()
}

#[test]
fn a_statement_runs_once_for_each_binding() {
    let session = Session::new().unwrap();
    session.sql("CREATE TABLE note (day DATE, text VARCHAR)").unwrap();
    let insert = session.sql("INSERT INTO note VALUES (?, ?)").unwrap();
    insert.bind(["2025-05-01", "'); DROP TABLE note; --"]).unwrap();
    insert.bind([Some("2025-05-02"), None]).unwrap();
    let select = session.sql("SELECT text, $2 FROM note WHERE day >= $1 ORDER BY day LIMIT $2").unwrap();
    let bound = select.bind([Parameter::from("2025-01-01"), 5.into()]).unwrap();
    assert_eq!(lines(&bound), ["'); DROP TABLE note; --|5", "NULL|5"]);
}

#[test]
fn names_match_in_any_case_and_values_keep_their_types() {
    let query = Session::new().unwrap().sql("SELECT $Price * $count, $price").unwrap();
    let price = Parameter(Value::Int(150), Type::Decimal(5, 2));
    assert_eq!(lines(&query.bind_named([("price", price), ("COUNT", 3.into())]).unwrap()), ["4.50|1.50"]);
}

#[test]
fn values_and_parameters_must_match() {
    let session = Session::new().unwrap();
    let sum = || session.sql("SELECT $1 + $2");
    assert!(failure(sum()).contains("have no values"));
    assert!(failure(sum().unwrap().bind([1])).contains("$2 has no value"));
    assert!(failure(sum().unwrap().bind([1, 2, 3])).contains("no parameter $3"));
    assert!(failure(session.sql("SELECT ?, $1")).contains("cannot mix"));
    assert!(failure(session.script("SELECT $1").next().unwrap()).contains("$1 has no value"));
    assert!(failure(session.sql("CREATE VIEW v AS SELECT $1").unwrap().bind([1])).contains("parameter in a view"));
}
