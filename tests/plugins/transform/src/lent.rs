//! Using what the host lends. A failure gives whether it lasts.

use serde_json::{Value, json};
use tailrace_sdk::{aws, kafka, mysql};

fn parts(place: &str) -> (&str, u16) {
    let (host, port) = place.rsplit_once(':').unwrap();
    (host, port.parse().unwrap())
}

pub fn mysql(place: &str) -> Value {
    let (host, port) = parts(place);
    let opened = mysql::Connection::open(&mysql::Options::new(host, port, "probe", ""));
    opened.map_or_else(|error| json!({"lasting": error.lasting()}), |_| json!("done"))
}

pub fn kafka(places: &[&str]) -> Value {
    let options = kafka::Options::new();
    for place in places {
        let (host, port) = parts(place);
        options.add_broker(host, port);
    }
    kafka::Producer::open(&options).map_or_else(|error| json!({"lasting": error.lasting()}), |_| json!("done"))
}

pub fn aws() -> Value {
    aws::find().map_or_else(|error| json!({"lasting": error.lasting}), |keys| json!(keys.access_key_id))
}
