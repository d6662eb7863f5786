"""Turns users' values into JSON without secrets. Airflow does not mask XComs."""

import json
import re
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from airflow.providers.common.compat.sdk import redact

MASK = "***"
# Airflow's masker stops at a depth of five unless it is told otherwise.
_DEPTH = 100
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")
# SQLAlchemy appends the parameters, and PostgreSQL quotes a piece of the statement with them filled in.
_QUOTED_PARAMETERS = re.compile(r"^(\[parameters:|LINE \d+:).*$", re.MULTILINE)
_SHORTEST_HIDDEN = 3


def class_path(instance: object) -> str:
    return f"{type(instance).__module__}.{type(instance).__name__}"


def without_url_passwords(value: str) -> str:
    return _URL_PASSWORD.sub(rf"\1{MASK}@", value)


def text(value: object) -> str:
    return without_url_passwords(redact(str(value)))


def uri(value: str) -> str:
    """Masks the path. A password such as "postgres" is also a scheme and a host."""
    origin = re.match(r"[\w+.-]+://[^/]*", value)
    start = origin.end() if origin else 0
    return without_url_passwords(value[:start]) + text(value[start:])


def plain(value: Any, name: str | None = None) -> Any:
    """Masks by key and by value. What JSON cannot hold is named by its class, since its text could be anything."""
    encoded = json.dumps(
        value, default=lambda other: f"<<non-serializable: {type(other).__qualname__}>>", skipkeys=True
    )
    decoded = json.loads(encoded, parse_constant=str)
    return _without_url_passwords(redact(decoded, name, _DEPTH))


def _without_url_passwords(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_url_passwords(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_url_passwords(item) for item in value]
    return without_url_passwords(value) if isinstance(value, str) else value


def failure(error: BaseException | str) -> dict[str, str]:
    if isinstance(error, str):
        return {"message": text(error)}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    bound = {value for frame in frames for value in _scalars(frame.f_locals.get("parameters"))}

    def hide(words: str) -> str:
        if bound or "[parameters:" in words:
            words = _QUOTED_PARAMETERS.sub(rf"\1 {MASK}", words)
        for value in sorted(bound, key=len, reverse=True):
            words = words.replace(value, MASK)
        return text(words)

    return {"message": hide(str(error)), "stack": hide("".join(traceback.format_exception(error)))}


def _scalars(value: Any, depth: int = 3) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in list(value.values() if isinstance(value, Mapping) else value)[:1000] if depth else ():
            yield from _scalars(item, depth - 1)
    elif value is not None and not isinstance(value, bool) and len(str(value)) >= _SHORTEST_HIDDEN:
        yield str(value)
