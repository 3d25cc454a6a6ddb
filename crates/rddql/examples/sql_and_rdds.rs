//! From SQL to an RDD and back: `cargo run --example sql_and_rdds`.

use std::sync::Arc;

use rddql::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use rddql::arrow::datatypes::{DataType, Field, Schema};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = rddql::Session::new()?;
    session.register_tpch(0.01)?;
    let names = session.sql("SELECT p_name FROM part WHERE p_size > $1")?.bind([40])?.rdd()?.cache();

    let schema = Arc::new(Schema::new(vec![Field::new("colour", DataType::Utf8, false)]));
    let own_schema = schema.clone();
    let colours = names.try_map(move |batch| {
        let words = batch.column(0).as_string_view().iter().flatten().flat_map(str::split_whitespace);
        let words: ArrayRef = Arc::new(StringArray::from(Vec::from_iter(words)));
        RecordBatch::try_new(own_schema.clone(), vec![words])
    });
    session.register_rdd("colours", &colours, &schema)?;

    let commonest = session.sql("SELECT colour, count(*) FROM colours GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5")?;
    for (colour, count) in commonest.collect_as::<(String, u64)>()? {
        println!("{colour}\t{count}");
    }
    Ok(())
}
