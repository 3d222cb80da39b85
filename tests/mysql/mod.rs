//! The MySQL and MariaDB source.

mod check;
mod commands;
mod crashes;
mod damage;
mod dialects;
mod differential;
mod events;
mod failover;
mod grants;
pub mod kit;
mod lost_log;
mod masks;
mod migrations;
mod oracle;
mod reconnects;
mod renames;
mod row_images;
mod schema_history;
mod slow_sinks;
mod snapshots;
mod statements;
mod stream;
mod tls;
mod values;
mod xa;
