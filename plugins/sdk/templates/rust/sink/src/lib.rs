use tailrace_sdk::rows::*;

/// Posts changes as JSON lines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Webhook {
    /// Where to post. Without it, the changes are printed to the log.
    url: Option<Url>,
    #[serde(skip)]
    lines: String,
}

impl RowSink for Webhook {
    fn review(&self, needs: &Description) -> Result<()> {
        self.url.iter().for_each(|url| needs.needs_http(&url.place()));
        Ok(())
    }

    fn write(&mut self, change: Change) -> Result<()> {
        self.lines += &change.encode(Format::Native)?;
        Ok(())
    }

    // Success tells tailrace that the changes are safe. After a 429, a 5xx or no answer, it calls this again.
    fn flush(&mut self) -> Result<()> {
        if let Some(url) = self.url.as_ref().filter(|_| !self.lines.is_empty()) {
            url.post().header("content-type", "application/x-ndjson")?.send_bytes(self.lines.as_bytes())?.success()?;
        } else {
            print!("{}", self.lines);
        }
        self.lines.clear();
        Ok(())
    }
}

export_row_sink!(Webhook);
