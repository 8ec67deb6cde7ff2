//! Writes a watch for one line, and reads what a process might answer.

use in_target::protocol::{HitWatch, Message, Place, Watch, Welcome};

fn main() -> Result<(), serde_json::Error> {
    let mut hits = HitWatch::default();
    hits.places.push(Place::Line("/shop/cart.py".into(), 12));
    hits.expect = Some("total > 0".into());
    let mut watch = Watch::default();
    watch.hits = Some(hits);
    println!("{}", serde_json::to_string(&Welcome::Watch(Box::new(watch)))?);

    let answers = [
        r#"{"hit": {"number": 1, "values": [{"name": "total", "value": "0"}], "holds": false}}"#,
        r#"{"test": {"finished": {"id": "test_cart.py::test_empty", "outcome": "failed"}}}"#,
        r#""flushed""#,
    ];
    for line in answers {
        println!("{:?}", serde_json::from_str::<Message>(line)?);
    }
    Ok(())
}
