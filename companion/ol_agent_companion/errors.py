"""Keeps the companion's failures away from the task."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("ol_agent_companion")


@contextmanager
def harmless(action: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.warning("The ol-agent companion could not %s. The task is not affected.", action, exc_info=True)


def problem(kind: str, subject: str, message: str) -> dict[str, str]:
    """One entry of a record's problems, which the agent names in extractionError."""
    return {"kind": kind, "subject": subject, "message": message}
