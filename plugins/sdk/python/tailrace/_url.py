"""URLs, in the parts that `wasi:http` takes."""

import string
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

_USUAL_PORTS = {"http": 80, "https": 443}
#: All but what the host refuses in a path or a query. An escape that is there already stays one.
_SAFE = "".join(letter for letter in string.punctuation if letter not in '"#<>\\^`{|}')


@dataclass(frozen=True)
class Url:
    is_secure: bool
    authority: str
    path: str
    query: str
    place: str
    """`host:port`. Messages name only this, since the rest may hold a secret."""

    @classmethod
    def parse(cls, text: str) -> "Url":
        fault = ValueError("a URL must be like https://host/path, without a user")
        try:
            parts = urlsplit(text.strip())
            host, port = parts.hostname or "", parts.port
            host = f"[{host}]" if ":" in host else host if host.isascii() else host.encode("idna").decode()
        except ValueError:
            raise fault from None
        if parts.scheme not in _USUAL_PORTS or not host or "@" in parts.netloc:
            raise fault
        place = f"{host}:{port or _USUAL_PORTS[parts.scheme]}"
        path, query = quote(parts.path or "/", _SAFE), quote(parts.query, _SAFE)
        return cls(parts.scheme == "https", place if port else host, path, query, place)
