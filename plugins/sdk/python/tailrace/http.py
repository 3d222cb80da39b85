"""An HTTP client. The host makes the connections, keeps them open and does the TLS."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import urlencode

from ._exchange import exchange
from ._failures import Fatal, Retry
from ._json import parse_json, to_json, to_text
from ._url import Url

_LONGEST_DELAY = 3600


class Headers(Mapping[str, str]):
    """By names in any case. One that is repeated has its values joined by commas."""

    def __init__(self, entries: Iterable[tuple[str, bytes]]) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in entries:
            self._values.setdefault(name.lower(), []).append(value.decode("latin-1"))

    def __getitem__(self, name: str) -> str:
        return ", ".join(self._values[name.lower()])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Headers = field(repr=False)
    body: bytes = field(repr=False)
    _place: str = field(repr=False)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body, read as UTF-8."""
        return self.body.decode("utf-8-sig", errors="replace")

    def json(self) -> Any:
        return parse_json(self.text)

    def ensure_ok(self) -> Self:
        """Raises `Retry` for 408, 429 and 5xx, with the delay of `Retry-After`, and `Fatal` for any other but 2xx."""
        if self.ok:
            return self
        message = f"{self._place} answered {self.status}"
        if self.status < 400:
            raise Fatal(f"{message}, and redirects are not followed; correct the URL")
        if self.status < 500 and self.status not in (408, 429):
            raise Fatal(message)
        raise Retry(message, delay=min(_seconds_until(self.headers.get("retry-after", "")), _LONGEST_DELAY))


def _seconds_until(retry_after: str) -> float:
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()


class Options(TypedDict, total=False):
    params: Mapping[str, object]
    """Added to the query. A list repeats its key, and `None` leaves it out."""
    headers: Mapping[str, str]
    body: bytes | str
    json: object
    """A body, as `to_json` writes it."""
    form: Mapping[str, object]
    """A body, encoded as `params` are."""
    timeout: float
    """Seconds to wait for the head of the answer. By default, as long as the plugin's `timeout` lets it."""


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Follows no redirect, and reads the whole answer.

    Any status is a `Response`. No answer raises `Retry`, and a server that is not granted `Fatal`.
    """
    for name in options.keys() - Options.__optional_keys__:
        raise TypeError(f"a request has no `{name}`; it can have {', '.join(Options.__annotations__)}")
    target = Url.parse(url)
    target = replace(target, query="&".join(filter(None, [target.query, _encoded(options.get("params") or {})])))
    body, content_type = _body(options)
    headers = {"content-type": content_type} if content_type else {}
    headers.update((name.lower(), str(value)) for name, value in (options.get("headers") or {}).items())
    method = method.upper()
    if body or method in ("POST", "PUT", "PATCH"):
        headers["content-length"] = str(len(body))
    status, entries, answer = exchange(method, target, headers, body, options.get("timeout"))
    return Response(status, Headers(entries), answer, target.place)


def get(url: str, **options: Unpack[Options]) -> Response:
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    return request("POST", url, **options)


def _body(options: Options) -> tuple[bytes, str | None]:
    if len(options.keys() & {"body", "json", "form"}) > 1:
        raise TypeError("a request can have only one of `body`, `json` and `form`")
    if "json" in options:
        return to_json(options["json"]).encode(), "application/json"
    if "form" in options:
        return _encoded(options["form"]).encode(), "application/x-www-form-urlencoded"
    body = options.get("body") or b""
    return body.encode() if isinstance(body, str) else bytes(memoryview(body)), None


def _encoded(values: Mapping[str, object]) -> str:
    pairs = [
        (name, each)
        for name, value in values.items()
        for each in (value if isinstance(value, (list, tuple)) else [value])
        if each is not None
    ]
    return urlencode([(name, to_json(each) if (text := to_text(each)) is None else text) for name, each in pairs])
