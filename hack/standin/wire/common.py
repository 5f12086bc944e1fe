"""What the wire formats share: message text, and the framing of streams."""

import base64
import itertools
import struct
import zlib
from collections.abc import Iterable

import orjson

from standin.exchange import Json

SSE = "text/event-stream"
AWS_EVENT_STREAM = "application/vnd.amazon.eventstream"
SSE_DONE = b"data: [DONE]\n\n"


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or [] if "text" in part)


def texts_by(messages: list[Json], *roles: str) -> list[str]:
    return [text for message in messages if message.get("role") in roles and (text := text_of(message["content"]))]


def count_turns(from_assistant: Iterable[bool]) -> int:
    """Neighbouring assistant items make one turn."""
    return sum(is_assistant for is_assistant, _ in itertools.groupby(from_assistant))


def halves(text: str) -> list[str]:
    """The deltas of a text: two, so that a client has to join them."""
    middle = len(text) // 2
    return [half for half in (text[:middle], text[middle:]) if half]


def sse(event: Json) -> bytes:
    name = b"event: %s\n" % event["type"].encode() if "type" in event else b""
    return b"%sdata: %s\n\n" % (name, orjson.dumps(event))


def aws_chunk(event: Json) -> bytes:
    payload = {"bytes": base64.b64encode(orjson.dumps(event)).decode()}
    return _aws_frame({":message-type": "event", ":event-type": "chunk"}, payload)


def aws_exception(message: str) -> bytes:
    headers = {":message-type": "exception", ":exception-type": "modelStreamErrorException"}
    return _aws_frame(headers, {"message": message})


def _aws_frame(headers: dict[str, str], body: Json) -> bytes:
    string_type, prelude_and_checksums = 7, 16
    packed = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), string_type, len(value), value.encode())
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    payload = orjson.dumps(body)
    prelude = struct.pack(">II", prelude_and_checksums + len(packed) + len(payload), len(packed))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + packed + payload
    return message + struct.pack(">I", zlib.crc32(message))
