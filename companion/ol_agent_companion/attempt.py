"""The records of one try."""

import hashlib
import os
from collections.abc import Callable
from typing import Any

from . import channel, hooks, masking, operator_facts, provider, settings, user_code
from .errors import harmless, problem

# The agent waits for no start record from these. It has the same list.
_AIRFLOWS_MODULES = (
    "airflow.providers.standard.",
    "airflow.providers.common.sql.",
    "airflow.operators.",
    "airflow.sensors.",
    "airflow.decorators.",
)


class Attempt:
    def __init__(self, ti: Any, rendered: bool = True) -> None:
        self.ti = ti
        self._rendered = rendered
        self._pid = os.getpid()
        self._controls = settings.controls(ti.task)
        self._events = provider.capture_events(ti)

    def is_of(self, ti: Any) -> bool:
        """A task may fork, or fail other tasks."""
        return os.getpid() == self._pid and all(
            getattr(ti, name) == getattr(self.ti, name) for name in ("dag_id", "task_id", "run_id", "map_index")
        )

    def start(self) -> None:
        task = self.ti.task
        expected = settings.has_python_options() or self._controls.include_full_task_info
        expected = expected or not type(task).__module__.startswith(_AIRFLOWS_MODULES)
        # A task that is killed leaves no other record of these.
        perishable = operator_facts.has_cut_sql(task) or operator_facts.has_unstored_source(task, self._controls)
        if self._controls.emit and (expected or perishable):
            channel.store(self.ti, "start", self._describe("running"))

    def pause(self) -> None:
        if not self._controls.emit or not self.is_of(self.ti):
            return
        record = self._activity(may_fetch=True)
        if record.get("hooks") or record["events"]:
            # A sensor that does the same at each poke leaves one record.
            name = hashlib.sha256(channel.encode(record).encode()).hexdigest()[:16]
            channel.store(self.ti, name, record)

    def end(self, state: str, error: BaseException | str | None) -> None:
        if not self._controls.emit:
            return
        # Airflow 2 is about to commit the failure, and any query of its own would do so early.
        in_transaction = settings.AIRFLOW_2 and state == "failed"
        record = self._describe(state) if self._rendered else {"problems": []}
        self._add(record, "hook lineage", lambda: self._activity(may_fetch=not in_transaction))
        if error:
            self._add(record, "exception", lambda: {"failure": masking.failure(error)})
        channel.store(self.ti, "end", record, commit=not in_transaction)

    def _describe(self, state: str) -> dict[str, Any]:
        record: dict[str, Any] = {"problems": []}
        task, controls = self.ti.task, self._controls
        self._add(record, "attributes", lambda: operator_facts.info(self.ti))
        if controls.extract_operator_metadata:
            self._add(record, "fields", lambda: {"fields": operator_facts.fields(task, controls)})
            self._add(record, "inlets and outlets", lambda: {"iolets": operator_facts.iolets(task, controls)})
        if state == "running" and operator_facts.has_unstored_source(task, controls):
            self._add(record, "function's source", lambda: operator_facts.source(task))
        self._add(record, "Python lineage code", lambda: user_code.run(self.ti, state, controls, self._events))
        return record

    def _activity(self, may_fetch: bool) -> dict[str, Any]:
        record = {"events": list(self._events)}
        if self._controls.extract_operator_metadata:
            record.update(hooks.activity(self.ti.task, self._controls, may_fetch))
        return record

    @staticmethod
    def _add(record: dict[str, Any], subject: str, find: Callable[[], dict[str, Any]]) -> None:
        """One part that fails costs only itself."""
        with harmless(f"record the {subject}"):
            try:
                found = find()
            except Exception as error:
                message = f"the companion could not record the {subject}: {type(error).__name__}"
                record["problems"].append(problem("extractor_failed", "companion", message))
                raise
            record["problems"] += found.pop("problems", ())
            record.update(found)
