//! What a server's error means for the run.

use tailrace_sdk::Failure;

pub fn explain(place: &str, error: &str) -> Failure {
    let error = error.strip_prefix("EXECABORT Transaction discarded because of: ").unwrap_or(error);
    // The rest would quote a row.
    let error = error.split(", with args").next().unwrap_or(error);
    let said = format!("{place} answered \"{error}\"");
    match error.split(' ').next().unwrap_or_default() {
        // With a new connection, since the name may lead to another server after a failover.
        "OOM" | "LOADING" | "READONLY" | "BUSY" | "MISCONF" | "MASTERDOWN" | "NOREPLICAS" => Failure::BufferLost(said),
        "ERR" if error.contains("max number of clients") => Failure::BufferLost(said),
        "NOAUTH" | "WRONGPASS" => Failure::Fatal(format!("{said}; check the user and the password in `url`")),
        // A key holds values of its row.
        "NOPERM" | "ERR" if error.contains("permissions to access") => {
            Failure::Fatal(format!("{place} denies the user a key; allow it the sink's keys, and `tailrace:*`"))
        }
        "NOPERM" => Failure::Fatal(format!("{said}; allow that with ACL SETUSER")),
        "MOVED" | "ASK" | "CROSSSLOT" | "CLUSTERDOWN" => Failure::Fatal(format!(
            "{place} is a node of a Redis Cluster, whose transactions can't span keys; use a server without cluster mode"
        )),
        "WRONGTYPE" => Failure::Fatal(format!(
            "{said}: another program uses one of the sink's keys; delete that key, or give the sink other names"
        )),
        _ => Failure::Fatal(said),
    }
}
