//! A row-by-row sink that posts each row, holds some back until the flush, and counts them in its state.

use tailrace_sdk::rows::*;

#[derive(Deserialize, JsonSchema)]
struct Poster {
    url: Url,
    #[serde(skip)]
    sent: u64,
    #[serde(skip)]
    held: Vec<Change>,
}

impl RowSink for Poster {
    fn review(&self, needs: &Description) -> Result<()> {
        needs.needs_http(&self.url.place());
        Ok(())
    }

    fn open(&mut self, setup: &SinkSetup) -> Result<()> {
        self.sent = setup.state().map_or(Ok(0), |json| serde_json::from_slice(&json))?;
        Ok(())
    }

    fn write(&mut self, change: Change) -> Result<()> {
        let Some(row) = &change.after else { return Ok(()) };
        let note = row.get::<String>("note")?.unwrap_or_default();
        if note == "hold" {
            self.held.push(change);
            return Ok(());
        }
        let url = self.url.join(&note)?.query("n", &self.sent.to_string())?;
        url.post().send_json(&(change.key(), row))?.success()?;
        self.sent += 1;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.held.drain(..).try_for_each(|change| change.reject("it was held"))
    }

    fn state(&self) -> Vec<u8> {
        self.sent.to_string().into()
    }
}

export_row_sink!(Poster);
