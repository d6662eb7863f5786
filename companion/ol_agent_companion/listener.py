"""Airflow's callbacks. Only those inside a task's own process do anything."""

import importlib
from contextlib import suppress
from typing import Any

from airflow.providers.common.compat.sdk import hookimpl

from . import channel, settings
from .attempt import Attempt
from .errors import harmless


class Listener:
    def __init__(self) -> None:
        self._attempt: Attempt | None = None

    @hookimpl
    def on_starting(self, component: Any) -> None:
        if type(component).__name__ in ("TaskRunnerMarker", "TaskCommandMarker"):
            with harmless("protect its records"):
                channel.spare_records()

    @hookimpl
    def on_task_instance_running(self, task_instance: Any) -> None:
        self._attempt = None
        with harmless("record the start"):
            if settings.records() and not getattr(task_instance, "test_mode", False):
                self._attempt = Attempt(task_instance)
                self._attempt.start()

    @hookimpl
    def on_task_instance_success(self, task_instance: Any) -> None:
        self._end(task_instance, "success")

    @hookimpl
    def on_task_instance_failed(self, task_instance: Any, error: BaseException | str | None) -> None:
        # Airflow 3 fails a try whose templates do not render without having called it running.
        if self._attempt is None and type(task_instance).__name__ == "RuntimeTaskInstance":
            with harmless("record the failure"):
                if settings.records():
                    self._attempt = Attempt(task_instance, rendered=False)
        self._end(task_instance, "failed", error)

    @hookimpl
    def before_stopping(self) -> None:
        """The only callback for a try that defers or is rescheduled and, in older releases, that skips itself."""
        attempt = self._attempt
        if attempt is not None and attempt.ti.state == "skipped":
            self._end(attempt.ti, "skipped")
        elif attempt is not None:
            self._attempt = None
            with harmless("record the pause"):
                attempt.pause()

    def _end(self, ti: Any, state: str, error: BaseException | str | None = None) -> None:
        attempt = self._attempt
        if attempt is not None and attempt.is_of(ti):
            self._attempt = None
            with harmless("record the end"):
                attempt.end(state, error)


def allow_end_from_trigger() -> None:
    """Airflow refuses to load a DAG with end_from_trigger=True while it has a listener, which would miss that end.

    The agent sees it, so this listener must not count.
    """

    def has_others(manager: Any) -> bool:
        return any(not isinstance(plugin, Listener) for plugin in manager.pm.get_plugins())

    for package in ("airflow", "airflow._shared", "airflow.sdk._shared"):
        with suppress(ImportError, AttributeError):
            importlib.import_module(f"{package}.listeners.listener").ListenerManager.has_listeners = property(
                has_others
            )
