//! Where the keys come from, and what is said when they or the config are wrong.

use serde_json::json;

use super::kit::{assert_current, lake};
use super::s3::{Gateway, KEY_ID, SECRET, static_keys};
use crate::kit::use_example;
use crate::support::endpoint::{Endpoint, Response};
use crate::support::workload::{insert, shop};

#[test]
fn the_example_takes_its_credentials_from_the_environment_or_else_from_a_profile() {
    const WRONG: &str = "not-the-secret";
    let (db, s3) = (shop(2), Gateway::start("shop"));
    let mut pipeline = lake(&db);
    use_example(&pipeline, "postgres-to-parquet");
    pipeline.env("DATABASE_URL", &db.url()).env("S3_ENDPOINT", &s3.origin());
    pipeline.env("BUCKET", "lake").env("AWS_REGION", "eu-west-1");
    pipeline.try_catch_up().fails(1, &["no AWS credentials", "turned off", "AWS_ACCESS_KEY_ID"]);

    let profile = |name, secret| format!("[{name}]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {secret}\n");
    pipeline.write("aws/credentials", profile("default", WRONG) + &profile("lake", SECRET));
    pipeline.try_catch_up().fails(1, &["SignatureDoesNotMatch", "check the credentials"]).never_shows(&[WRONG]);

    pipeline.env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET).command(&["check"]).succeeds();
    pipeline.catch_up().never_shows(&[SECRET]);
    assert_current(s3.fetch().path(), &db, "items", Some("id"));

    insert(&db, 3..=3);
    pipeline.env("AWS_ACCESS_KEY_ID", "").env("AWS_SECRET_ACCESS_KEY", "").env("AWS_PROFILE", "lake");
    pipeline.catch_up().never_shows(&[SECRET]);
    assert_current(s3.fetch().path(), &db, "items", Some("id"));

    pipeline.env("BUCKET", "pond").try_catch_up().fails(1, &["there is no bucket `pond`"]);
}

#[test]
fn an_instances_role_signs_with_its_token_unless_the_metadata_is_turned_off() {
    let metadata = Endpoint::serve(|request| match request.path() {
        "/latest/api/token" => Response::new(200).body("pass"),
        "/latest/meta-data/iam/security-credentials/" => Response::new(200).body("writer"),
        _ => {
            let keys = json!({"Code": "Success", "AccessKeyId": "ASIAROLE", "SecretAccessKey": SECRET,
                              "Token": "role-token", "Expiration": "2099-01-01T00:00:00Z"});
            Response::new(200).body(keys.to_string())
        }
    });
    let refusal = "<Error><Code>AccessDenied</Code><Message>role-token</Message></Error>";
    let (db, s3) = (shop(0), Endpoint::serve(move |_| Response::new(403).body(refusal)));
    let mut pipeline = lake(&db);
    let config = format!("{{ path = 's3://lake/shop', endpoint = '{}', region = 'eu-west-1' }}", s3.origin());
    pipeline.sinks(&format!("[[sink]]\nplugin = 'parquet'\nconfig = {config}"));
    pipeline.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &metadata.origin());
    pipeline.try_catch_up().fails(1, &["no AWS credentials"]);
    assert_eq!((metadata.requests().len(), s3.requests().len()), (0, 0));

    let refused = pipeline.env("AWS_EC2_METADATA_DISABLED", "false").try_catch_up();
    refused.fails(1, &["AccessDenied", "s3:PutObject"]).never_shows(&[SECRET, "role-token"]);
    let request = s3.requests().remove(0);
    assert_eq!(request.line, "GET /lake/shop/_tailrace/shop/parquet/manifest.json HTTP/1.1");
    assert_eq!(request.headers["x-amz-security-token"], "role-token");
    let scope = format!("ASIAROLE/{}/eu-west-1/s3/aws4_request", &request.headers["x-amz-date"][..8]);
    let signed = "host;x-amz-content-sha256;x-amz-date;x-amz-security-token";
    let (proof, _) = request.headers["authorization"].split_once(", Signature=").unwrap();
    assert_eq!(proof, format!("AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders={signed}"));
}

#[test]
fn a_wrong_config_is_refused_before_any_request() {
    let (db, s3) = (shop(0), Endpoint::start());
    let (mut pipeline, keys) = (lake(&db), static_keys());
    for (path, endpoint_path, rest, words) in [
        ("lake", "", "", "only for a `path` like s3://"),
        ("gs://lake", "", "", "must be a folder"),
        ("s3://lake/../pond", "", keys.as_str(), "without `.` or `..`"),
        ("s3://lake", "/lake", keys.as_str(), "the bucket goes in `path`"),
        ("s3://lake", "", "config.region = 'eu west'", "the bucket's region"),
        ("s3://lake", "", "config.access-key-id = 'AKIDALONE'", "static keys need both"),
    ] {
        let config = format!("config.path = '{path}'\nconfig.endpoint = '{}{endpoint_path}'", s3.origin());
        pipeline.sinks(&format!("[[sink]]\nplugin = 'parquet'\n{config}\n{rest}"));
        pipeline.try_catch_up().fails(2, &[words]).never_shows(&[SECRET]);
    }
    assert_eq!(s3.requests().len(), 0);
}
