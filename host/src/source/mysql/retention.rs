//! How near the server is to purging the checkpoint's binlog.
//!
//! A file expires by the time of its last write, which is when the next one was begun. The newest never does.

use super::binlog::Point;
use super::catalog::Catalog;
use super::{Mysql, resume};
use crate::checkpoint::Saved;
use crate::error::Result;
use crate::source::Retention;

const SETTINGS: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('binlog_expire_logs_seconds', \
    'expire_logs_days', 'binlog_expire_logs_auto_purge')";

/// The setting by which binlogs expire, and its seconds. It is read afresh, since a warning asks to raise it.
async fn expiry(catalog: &Catalog) -> Result<Option<(&'static str, f64)>> {
    let settings = catalog.pairs(SETTINGS).await?;
    let value = |name: &str| settings.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value);
    let mut limits = [("binlog_expire_logs_seconds", 1.0), ("expire_logs_days", 86_400.0)].into_iter();
    let limit =
        limits.find_map(|(name, unit)| Some((name, unit * value(name).parse().ok().filter(|&n: &f64| n > 0.0)?)));
    Ok(limit.filter(|_| value("binlog_expire_logs_auto_purge") != "OFF"))
}

impl Mysql {
    /// `None` while the checkpoint is in another server's log.
    pub(super) async fn look_at_retention(&mut self, saved: &Saved) -> Result<Option<Retention>> {
        let (access, (record, checkpoint)) = (self.access().await?, resume::stored(saved)?);
        if record.identity != access.catalog.server.identity() {
            return Ok(None);
        }
        let ((point, _), files) = (Point::of(&checkpoint.position)?, access.catalog.files().await?);
        let (file, bytes) = (&point.file, files.iter().map(|end| end.offset).sum());
        let mut retention = Retention { bytes, ..Retention::default() };
        let Some(own) = files.iter().position(|end| end.file == *file) else {
            let warning = format!(
                "the binlog {file}, which holds the position, is purged. The pipeline may lack its changes, and then \
                 stops and names the ways out"
            );
            return Ok(Some(Retention { seconds_left: Some(0), warning: Some(warning), ..retention }));
        };
        let Some((setting, limit)) = expiry(&access.catalog).await? else { return Ok(Some(retention)) };
        let mut age = 0.0;
        if let Some(next) = files.get(own + 1).map(|end| end.at(Point::FIRST)) {
            let begun = match self.next_file.take() {
                Some((known, begun)) if known == next => begun,
                _ => access.stamp(&next).await?,
            };
            self.next_file = Some((next, begun));
            let now: f64 = access.catalog.value("SELECT UNIX_TIMESTAMP()").await?.parse().unwrap_or_default();
            age = now - f64::from(begun);
        }
        retention.limit_time(limit, age, |when| {
            format!(
                "retention is running out: the server may purge the binlog {file}, which holds the position, {when}. \
                 Get the pipeline moving, or raise `{setting}`"
            )
        });
        Ok(Some(retention))
    }
}
