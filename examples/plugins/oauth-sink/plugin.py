"""Sends changes to an API that takes OAuth 2 client credentials, and limits its clients' rate."""

import base64
import math
import time
from dataclasses import dataclass
from urllib.parse import quote_plus

from tailrace import BadConfig, Batch, Change, Needs, Secret, Sink, count, http

#: The statuses by which the API says that it will never take these changes as they are.
REFUSALS = (413, 422)


@dataclass
class Config:
    url: str
    """Where to post the changes"""
    token_url: str
    """Where to get an access token"""
    client_id: str
    client_secret: Secret
    scope: str | None = None
    changes_per_request: int = 100
    requests_per_second: float = 10

    def __post_init__(self) -> None:
        for key in "changes_per_request", "requests_per_second":
            if getattr(self, key) <= 0:
                raise BadConfig(key, "must be above zero")


class Token:
    def __init__(self, config: Config) -> None:
        credentials = f"{quote_plus(config.client_id)}:{quote_plus(config.client_secret)}"
        headers = {"authorization": f"Basic {base64.b64encode(credentials.encode()).decode()}"}
        form = {"grant_type": "client_credentials", "scope": config.scope}
        grant = http.post(config.token_url, headers=headers, form=form).ensure_ok().json()
        count("tokens")
        self.headers = {"authorization": f"Bearer {grant['access_token']}"}
        self.renew_at = time.monotonic() + 0.9 * float(grant.get("expires_in", math.inf))


class OAuthSink(Sink):
    name, version = "oauth-sink", "0.1.0"
    config: Config

    def __init__(self) -> None:
        self.token: Token | None = None
        self.next_turn = 0.0
        # The rest of the batch in hand, as requests. A 429 raises `Retry`, and tailrace then waits and calls `write`
        # with the same batch, which goes on from here.
        self.unsent: list[list[Change]] = []

    def needs(self) -> Needs:
        return Needs(http=[self.config.url, self.config.token_url])

    def write(self, batch: Batch) -> None:
        """All is delivered when this returns, so there is nothing for a `flush` to do."""
        if not self.unsent:
            changes, size = [change for change in batch if change.op != "schema"], self.config.changes_per_request
            self.unsent = [changes[start : start + size] for start in range(0, len(changes), size)]
        while self.unsent:
            changes = self.unsent[0]
            response = self.post(changes)
            if response.status not in REFUSALS:
                response.ensure_ok()
            elif len(changes) == 1:
                batch.reject(changes[0], f"the API answered {response.status}")
            else:
                # Halving finds the change at fault, and gets the others through.
                middle = len(changes) // 2
                self.unsent[1:1] = changes[:middle], changes[middle:]
            del self.unsent[0]

    def post(self, changes: list[Change]) -> http.Response:
        if self.token and time.monotonic() < self.token.renew_at:
            response = self.post_with(self.token, changes)
            # A token can be revoked before its time.
            if response.status != 401:
                return response
        self.token = Token(self.config)
        return self.post_with(self.token, changes)

    def post_with(self, token: Token, changes: list[Change]) -> http.Response:
        time.sleep(max(self.next_turn - time.monotonic(), 0))
        self.next_turn = time.monotonic() + 1 / self.config.requests_per_second
        return http.post(self.config.url, headers=token.headers, json={"changes": changes})
