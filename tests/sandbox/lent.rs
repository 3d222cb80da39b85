//! The MySQL and Kafka clients and the AWS credentials that the host lends.

use std::net::{SocketAddr, TcpListener};

use serde_json::json;
use socket2::{Domain, Socket, Type};

use super::reach;
use crate::support::{Pipeline, workload};

#[test]
fn each_is_lent_only_under_its_own_grant() {
    let (db, watched) = (workload::shop(0), TcpListener::bind("127.0.0.1:0").unwrap());
    // Bound, so that nobody else has the port, but not listening.
    let deaf = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    deaf.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let down = deaf.local_addr().unwrap().as_socket().unwrap().to_string();
    let other = format!("localhost:{}", watched.local_addr().unwrap().port());
    let mut pipeline = Pipeline::new(&db);
    pipeline.env("AWS_ACCESS_KEY_ID", "AKIDPROBE").env("AWS_SECRET_ACCESS_KEY", "hush-hush-hush");
    pipeline.env("AWS_EC2_METADATA_DISABLED", "true");
    let steps = json!([
        ["mysql", down],
        ["kafka", down],
        ["talk", down, "plain"],
        ["mysql", other],
        ["kafka", down, other],
        ["aws"],
    ]);
    let (denied, refused) = (json!({"lasting": true}), json!({"lasting": false}));
    let lacks = |place: &str| format!("not allowed to reach {place}, which `allow.net` lacks");

    let (report, outcome) = reach(&db, &mut pipeline, &steps, "allow.net = ['127.0.0.1:*']");
    assert_eq!(report, json!([refused, "done", refused, denied, denied, denied]));
    outcome.logs(&[&lacks(&other), "without `allow.aws = true`"]).never_shows(&["AKIDPROBE"]);

    let grants = format!("allow = {{ aws = true, http = ['{down}', '{other}'], net = ['*.localhost:*'] }}");
    let (report, outcome) = reach(&db, &mut pipeline, &steps, &grants);
    assert_eq!(report, json!([denied, denied, denied, denied, denied, "AKIDPROBE"]));
    outcome.logs(&[&lacks(&down)]).never_shows(&["hush-hush-hush"]);

    watched.set_nonblocking(true).unwrap();
    assert!(watched.accept().is_err(), "a server that is not granted was reached");
}
