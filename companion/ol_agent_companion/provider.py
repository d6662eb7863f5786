"""Keeps what DAGs use of the OpenLineage provider working while it is off."""

import functools
import importlib
import importlib.abc
import importlib.util
import json
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from airflow.providers.openlineage import conf as provider_conf

from . import masking, settings
from .errors import harmless

_PLUGINS = "airflow.providers.openlineage.plugins"
_MACROS = """job_name job_namespace job_type parent_id root_job_name root_job_namespace root_job_type root_parent_id
    root_run_id run_id"""
MAX_EVENTS = 1000

# While the provider is on beside the agent, it still sends what it is given.
sends = not settings.PROVIDER_IS_OFF

# Of the try that runs in this process.
_captured: tuple[Any, list[dict[str, Any]]] | None = None


def preload() -> None:
    """Imports what every task will need, once for a worker that forks its tasks."""
    if settings.has_rules() or settings.has_python_options():
        importlib.import_module("airflow.providers.openlineage.extractors")


def supply_macros() -> None:
    """A macro's name holds that of its plugin, so the provider's plugin is given them back."""

    def deferred(name: str) -> Callable[..., Any]:
        def macro(*args: Any, **kwargs: Any) -> Any:
            return getattr(importlib.import_module(f"{_PLUGINS}.macros"), name)(*args, **kwargs)

        macro.__name__ = name
        return macro

    plugin = importlib.import_module(f"{_PLUGINS}.openlineage").OpenLineageProviderPlugin
    plugin.macros = [deferred(f"lineage_{name}") for name in _MACROS.split()]


def capture_events(ti: Any) -> list[dict[str, Any]]:
    """Returns the list to which the events of the task's code are added."""
    global _captured
    _captured = (ti, [])
    _intercept()
    return _captured[1]


@functools.cache
def _intercept() -> None:
    if adapter := sys.modules.get(f"{_PLUGINS}.adapter"):
        _replace_emit(adapter)
    else:
        sys.meta_path.insert(0, _AfterImport(f"{_PLUGINS}.adapter", _replace_emit))
    if settings.replaces_provider():
        # Injection and emit_*_lineage ask this. The plugin, which has been loaded without its listener, does not.
        provider_conf.is_disabled = lambda: False


def _replace_emit(module: ModuleType) -> None:
    send = module.OpenLineageAdapter.emit

    def emit(adapter: Any, event: Any) -> Any:
        # A provider that is on sends its own events from here too, which the agent makes for itself.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if not sends or not caller.startswith((_PLUGINS, "airflow.providers.openlineage.utils")):
            with harmless("record an event"):
                _keep(event)
        return send(adapter, event) if sends else event

    module.OpenLineageAdapter.emit = emit


def _keep(event: Any) -> None:
    from airflow.providers.openlineage.plugins.macros import lineage_run_id

    assert _captured is not None
    ti, events = _captured
    if len(events) >= MAX_EVENTS:
        raise OverflowError(f"a try may send {MAX_EVENTS} events")
    controls = settings.controls(ti.task)
    events.append(
        {
            **described(event.inputs, event.outputs, event.run.facets, event.job.facets, controls),
            "type": event.eventType.value if event.eventType else "OTHER",
            "time": _with_zone(event.eventTime),
            "runId": str(event.run.runId),
            "namespace": event.job.namespace,
            "job": event.job.name,
            "own": str(event.run.runId) == lineage_run_id(ti),
        }
    )


def _with_zone(time: str) -> str:
    import pendulum

    return str(pendulum.parse(time).isoformat())


def described(inputs: Any, outputs: Any, run_facets: Any, job_facets: Any, controls: Any) -> dict[str, Any]:
    excluding = settings.dataset_filter(controls)

    def datasets(side: Any, own_facets: str) -> list[dict[str, Any]]:
        return [
            {
                "namespace": masking.without_url_passwords(str(dataset.namespace)),
                "name": masking.text(dataset.name),
                "facets": facets(dataset.facets),
                "ioFacets": facets(getattr(dataset, own_facets, None)),
            }
            for dataset in side or ()
            if excluding is None or not excluding.is_excluded(dataset)
        ]

    return {
        "inputs": datasets(inputs, "inputFacets"),
        "outputs": datasets(outputs, "outputFacets"),
        "runFacets": facets(run_facets),
        "jobFacets": facets(job_facets),
    }


def facets(by_name: Any) -> dict[str, Any]:
    from openlineage.client.serde import Serde

    found = {}
    for name, facet in (by_name or {}).items():
        if facet is not None:
            members = json.loads(Serde.to_json(facet))
            found[name] = _restore_addresses(members, masking.plain(members))
    return found


def _restore_addresses(original: Any, masked: Any) -> Any:
    """Takes the mask off what locates a schema or a dataset, as the provider leaves it off."""
    if isinstance(original, list) and isinstance(masked, list):
        return [_restore_addresses(*pair) for pair in zip(original, masked, strict=True)]
    if not isinstance(original, dict) or not isinstance(masked, dict):
        return masked
    return {
        key: masking.without_url_passwords(value)
        if key in ("_producer", "_schemaURL", "namespace") and isinstance(value, str)
        else _restore_addresses(value, masked[key])
        for key, value in original.items()
    }


class _AfterImport(importlib.abc.MetaPathFinder):
    """Changes a module if it is ever imported. Importing the adapter takes longer than most tasks."""

    def __init__(self, name: str, change: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._change = change

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != self._name:
            return None
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_change(module: ModuleType) -> None:
            execute(module)
            self._change(module)

        spec.loader.exec_module = execute_and_change
        return spec
