from dataclasses import dataclass

from tailrace import Batch, Needs, Sink, http


@dataclass
class Config:
    url: str | None = None
    """Where to post the changes, as JSON lines. Without it, they are printed to the log."""


class Webhook(Sink):
    name, version = "__NAME__", "0.1.0"
    config: Config

    def needs(self) -> Needs:
        return Needs(http=[self.config.url])

    # A sink that buffers here needs a `flush` too. After a 429, a 5xx or no answer, tailrace calls this again.
    def write(self, batch: Batch) -> None:
        if self.config.url:
            http.post(self.config.url, body=batch.bytes(), headers={"content-type": "application/x-ndjson"}).ensure_ok()
        else:
            print(*batch.lines(), sep="\n")
