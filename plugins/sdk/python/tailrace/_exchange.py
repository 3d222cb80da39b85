"""One request and its answer on `wasi:http`, whose handles must each be given back before the one that made it."""

import re

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, poll, streams, types

from ._failures import Fatal, Retry
from ._url import Url

_PIECE = 65_536


def exchange(
    method: str, url: Url, headers: dict[str, str], body: bytes, timeout: float | None
) -> tuple[int, list[tuple[str, bytes]], bytes]:
    options = None
    if timeout is not None:
        options = types.RequestOptions()
        options.set_first_byte_timeout(int(min(max(timeout, 0), 2**32) * 1e9))
    request = _prepare(method, url, headers)
    outgoing = request.body()
    try:
        pending = outgoing_handler.handle(request, options)
    except Err as refusal:
        raise _failure(refusal.value, url) from None
    with pending:
        _send(outgoing, body, pending)
        with pending.subscribe() as answered:
            answered.block()
        outcome = pending.get()
    assert isinstance(outcome, Ok)
    if isinstance(outcome.value, Err):
        raise _failure(outcome.value.value, url)
    with outcome.value.value as incoming:
        with incoming.headers() as fields:
            entries = fields.entries()
        answer = incoming.status(), entries, _receive(incoming, url)
    return answer


def _prepare(method: str, url: Url, headers: dict[str, str]) -> types.OutgoingRequest:
    try:
        fields = types.Fields.from_list([(name, value.encode()) for name, value in headers.items()])
    except Err as fault:
        cause = "is the host's to set" if isinstance(fault.value, types.HeaderError_Forbidden) else "is malformed"
        raise ValueError(f"one of the headers {', '.join(map(repr, headers))} {cause}") from None
    request = types.OutgoingRequest(fields)
    try:
        request.set_method(types.Method_Other(method))
        request.set_scheme(types.Scheme_Https() if url.is_secure else types.Scheme_Http())
        request.set_authority(url.authority)
        request.set_path_with_query(f"{url.path}?{url.query}" if url.query else url.path)
    except Err:
        raise ValueError("the request's method or URL is malformed, or the URL is too long") from None
    return request


def _send(outgoing: types.OutgoingBody, body: bytes, pending: types.FutureIncomingResponse) -> None:
    """Gives up once the answer has come, since the server may have stopped reading."""
    sent = 0
    try:
        with outgoing.write() as stream, stream.subscribe() as writable, pending.subscribe() as answered:
            while sent < len(body) and 0 in poll.poll([writable, answered]):
                piece = body[sent : sent + stream.check_write()]
                stream.write(piece)
                sent += len(piece)
        types.OutgoingBody.finish(outgoing, None)
    except Err:
        # The answer will say what went wrong.
        pass


def _receive(incoming: types.IncomingResponse, url: Url) -> bytes:
    pieces = []
    with incoming.consume() as body, body.stream() as stream:
        try:
            while True:
                pieces.append(stream.blocking_read(_PIECE))
        except Err as end:
            if not isinstance(end.value, streams.StreamError_Closed):
                raise Retry(f"the answer from {url.place} broke off") from None
    return b"".join(pieces)


def _failure(code: object, url: Url) -> Exception:
    if isinstance(code, types.ErrorCode_HttpRequestDenied):
        return Fatal(f"it is not allowed to reach {url.place}")
    words = " ".join(re.findall("[A-Z][a-z]*", type(code).__name__.removeprefix("ErrorCode_"))).lower()
    detail = code.value if isinstance(code, types.ErrorCode_InternalError) else None
    return Retry(f"no answer from {url.place}: {detail or words}")
