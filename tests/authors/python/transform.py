"""A transform that tries a part of the SDK on each table, by the table's name."""

import os
import pickle
import random
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal

from tailrace import BadConfig, Change, Needs, Reject, Secret, TableEditor, Transform, count, http, log, state


@dataclass
class Limits:
    rows: int = 1

    def __post_init__(self) -> None:
        if self.rows < 1:
            raise BadConfig("rows", "must be above zero")


@dataclass
class Config:
    url: str | None = None
    """Where to
    ask"""
    token: Secret = "built-in"
    mode: Literal["fast", "safe"] = "safe"
    rate: Decimal = Decimal("1.5")
    limits: list[Limits] = field(default_factory=list)


class Probe(Transform):
    name, version = "probe", "1.2.3"
    config: Config
    keeps_state = True

    def needs(self) -> Needs:
        return Needs(http=[self.config.url], env=["REGION"] if self.config.url else [])

    def shape(self, table: TableEditor) -> list[TableEditor] | None:
        if table.name in ("seen", "world", "calls", "documents"):
            table.add_column("found", "json")
        if table.name == "orders":
            table.drop_column("card")
            table.rename_column("price", "net")
            table.add_column("gross", "decimal")
            return [table, table.copy(table.schema, "audit")]
        if table.name == "accounts":
            table.drop_column("card")
            table.add_column("made", "text")
        if table.name == "prices":
            copy = table.copy(table.schema, "copies")
            table.rename_column("price", "net")
            copy.rename_column("price", "cost")
            return [table, copy]
        return [] if table.name == "hidden" else None

    def row(self, change: Change) -> Change | Iterator[Change] | None:
        return getattr(self, f"on_{change.table}", lambda change: change)(change)

    def on_seen(self, change: Change) -> Change:
        change.after["found"] = {name: repr(value) for name, value in change.after.items()}
        return change

    def on_rebuilt(self, change: Change) -> Change:
        change.after = pickle.loads(pickle.dumps(change.after))
        return change

    def on_documents(self, change: Change) -> Change:
        if "doc" in change.after:
            change.after["doc"]["flag"] = True
            change.after["found"] = len(change.after["doc"])
        return change

    def on_orders(self, change: Change) -> Iterator[Change]:
        if change.after:
            change.after["gross"] = change.after["net"] * self.config.rate
            if change.after["card"] == "test":
                return
        yield change
        yield replace(change, table="audit")

    def on_accounts(self, change: Change) -> Change | None:
        note = (change.after or {}).get("note")
        if note == "reject":
            raise Reject("it was told to")
        for row in change.before, change.after:
            if row and "email" in row:
                row["email"] = row["email"].lower()
        return None if note == "leave out" else change

    def on_prices(self, change: Change) -> list[Change]:
        return [change, replace(change, table="copies")]

    def on_faulty(self, change: Change) -> Change | None:
        match change.after and change.after["fault"]:
            case "skip":
                return None
            case "raise":
                share(0)
            case "reject":
                raise Reject("not this one")
            case "misfit":
                change.after["id"] = 2**63
            case "unknown":
                change.after["extra"] = 1
        return change

    def on_world(self, change: Change) -> Change:
        # Nothing has imported these at the build.
        import zoneinfo

        import jinja2
        from helpers.page import TEMPLATE

        start = time.monotonic()
        time.sleep(0.05)
        state.set("rows", state.get("rows", 0) + 1)
        count("worldly")
        log.warning("it has seen %d", state.get("rows"))
        summer = datetime.strptime("1 July 2026", "%d %B %Y").replace(tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
        change.after["found"] = {
            "slept": time.monotonic() - start >= 0.05,
            "now": abs((datetime.now(UTC) - change.time).total_seconds()) < 3600,
            "rows": state.get("rows"),
            "summer": summer,
            "page": jinja2.Template(TEMPLATE).render(text="<b>"),
            "random": [random.random(), uuid.uuid4(), os.urandom(8)],
        }
        return change

    def on_calls(self, change: Change) -> Change:
        params = {"q": change.after["text"], "n": [1, 2], "none": None}
        headers = {"X-Region": os.environ["REGION"]}
        response = http.post(f"{self.config.url}/a b", params=params, headers=headers, body="é" * 300_000).ensure_ok()
        change.after["found"] = [response.headers["X-Answer"], len(response.json()["text"])]
        return change


def share(parts: int) -> float:
    return 1 / parts
