"""A sink that writes each change to a file exactly once, and refuses some."""

from tailrace import Batch, Change, Needs, Sink, SinkSetup, to_json


class Journal(Sink):
    flush_interval = 3600

    def needs(self) -> Needs:
        return Needs(dirs=["journal"])

    def open(self, setup: SinkSetup) -> None:
        self.kept: list[Batch] = []
        self.file = open(f"journal/{setup.pipeline}.jsonl", "ab")  # noqa: SIM115
        self.file.truncate(setup.state["length"] if setup.state else 0)

    def write(self, batch: Batch) -> None:
        for change in batch:
            assert change.table != "forbidden" or change.op == "schema", "not that table"
        batch.keep()
        self.kept.append(batch)

    def flush(self, watermark: bytes) -> object:
        for batch in self.kept:
            batch.for_each(self.append)
        self.kept.clear()
        self.file.flush()
        return {"length": self.file.seek(0, 2)}

    def append(self, change: Change) -> None:
        if change.after:
            self.file.write(to_json({**change.after, "share": 6 // change.after["id"]}).encode() + b"\n")
