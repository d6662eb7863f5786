"""Runs operators' lineage methods, Python extractors and custom run facets, as the provider would."""

from collections.abc import Callable, Iterator
from typing import Any

from airflow.providers.openlineage import conf as provider_conf

from . import isolation, masking, provider, settings
from .errors import log, problem

_START, _COMPLETE, _FAILURE = (f"get_openlineage_facets_on_{when}" for when in ("start", "complete", "failure"))
_SPECIFIC = "get_openlineage_database_specific_lineage"
_COMMON_SQL = "airflow.providers.common.sql."
# The classes whose methods find nothing that the agent does not, by where they are defined.
_LEFT_TO_AGENT = (
    f"{_COMMON_SQL}operators.sql.BaseSQLOperator.",
    "airflow.providers.amazon.aws.operators.s3.S3CopyObjectOperator.",
    "airflow.providers.amazon.aws.operators.s3.S3CreateObjectOperator.",
    "airflow.providers.common.io.operators.file_transfer.FileTransferOperator.",
)

Step = Callable[[Any, str, Any], dict[str, Any]]


def run(ti: Any, state: str, controls: Any, events: list[dict[str, Any]]) -> dict[str, Any]:
    steps = _steps(ti, state, controls)
    if not steps:
        return {}

    def work() -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        provider.sends = False
        for subject, step in steps.items():
            events.clear()
            try:
                found = step(ti, state, controls)
            except Exception as error:
                found = {"problems": [_failed(subject, error)]}
            yield found, events

    record: dict[str, Any] = {"problems": []}
    pending, timeout = list(steps), provider_conf.execution_timeout()
    try:
        for found, emitted in isolation.results(work, timeout):
            record["problems"] += found.pop("problems", ())
            record.update(found)
            events += emitted
            pending.pop(0)
    except TimeoutError:
        message = f"{', '.join(pending)} did not finish within [openlineage] execution_timeout, {timeout} s"
        record["problems"] += [problem("timed_out", pending[0], message)] if pending else []
    except isolation.ChildFailed:
        record["problems"] += [problem("extractor_failed", name, f"{name} ended its process") for name in pending[:1]]
    return record


def _failed(subject: str, error: Exception) -> dict[str, str]:
    log.warning("%s raised an exception. The task is not affected.", subject, exc_info=True)
    return problem("extractor_failed", subject, masking.text(f"{subject} raised {type(error).__name__}: {error}"))


def _steps(ti: Any, state: str, controls: Any) -> dict[str, Step]:
    """Most tasks need none, and so no child. Extraction is the likeliest to hang, and comes last."""
    task = ti.task
    steps: dict[str, Step] = {}
    if controls.include_full_task_info:
        steps["include_full_task_info"] = _full_task_info
    if state != "running" and getattr(ti, "loop", None) is not None:
        steps["the loop's position"] = _loop_info
    if provider_conf.custom_run_facets():
        steps["custom_run_facets"] = _custom_run_facets
    if controls.extract_operator_metadata and (
        provider_conf.custom_extractors() or _needs_own_methods(task) or _specific_lineage(task, state)
    ):
        steps[f"the extraction of {task.task_type}"] = _extract
    return steps


def _origin(method: Any) -> str:
    return f"{getattr(method, '__module__', '')}.{getattr(method, '__qualname__', '')}"


def _needs_own_methods(task: Any) -> bool:
    methods = [getattr(task, name, None) for name in (_START, _COMPLETE, _FAILURE)]
    if not any(callable(method) for method in methods[:2]):
        return False
    locates = getattr(vars(task).get("_hook"), "get_openlineage_database_info", None)
    return (
        any(method is not None and not _origin(method).startswith(_LEFT_TO_AGENT) for method in methods)
        # The results of checks become facets, and only a user's own hook knows how its tables are named.
        or bool(getattr(task, "check_results", None))
        or (locates is not None and not _origin(locates).startswith("airflow.providers."))
    )


def _specific_lineage(task: Any, state: str) -> Any:
    """The method with which a hook reports its query ids and jobs, as Snowflake's does."""
    method = getattr(vars(task).get("_hook"), _SPECIFIC, None)
    return method if state != "running" and method and not _origin(method).startswith(_COMMON_SQL) else None


def _full_task_info(ti: Any, state: str, controls: Any) -> dict[str, Any]:
    from airflow.providers.openlineage.utils.utils import TaskInfoComplete
    from openlineage.client.serde import Serde

    # Bind parameters are never reported, and the agent knows the rest of these better.
    omitted = {"parameters", "rows", "inlets", "outlets", "inlets_list", "outlets_list", "operator_class_path"}
    if not controls.include_source_code:
        omitted |= {"bash_command", "_unrendered_bash_command"}
    attributes = {name: value for name, value in TaskInfoComplete(ti.task).items() if name not in omitted}
    return {"fullTaskInfo": masking.plain(Serde.remove_nulls_and_enums(attributes))}


def _loop_info(ti: Any, state: str, controls: Any) -> dict[str, Any]:
    from airflow.providers.openlineage.utils.utils import TaskInstanceInfo

    info = TaskInstanceInfo(ti)
    return {"instanceInfo": masking.plain({name: info[name] for name in ("loop", "expanded_ti_count") if name in info})}


def _custom_run_facets(ti: Any, state: str, controls: Any) -> dict[str, Any]:
    from airflow.providers.common.compat.module_loading import import_string
    from airflow.utils.state import TaskInstanceState

    found, problems = {}, []
    for path in sorted(provider_conf.custom_run_facets()):
        try:
            facets = import_string(path)(ti, TaskInstanceState(state))
            found.update(provider.facets(facets if isinstance(facets, dict) else None))
        except Exception as error:
            problems.append(_failed(path, error))
    return {"runFacets": found, "problems": problems}


def _extract(ti: Any, state: str, controls: Any) -> dict[str, Any]:
    from airflow.providers.openlineage.extractors import ExtractorManager

    task = ti.task
    custom = ExtractorManager().extractors.get(task.task_type) if provider_conf.custom_extractors() else None
    if custom is not None and not custom.__module__.startswith("airflow.providers.openlineage."):
        return _by_extractor(custom, ti, state, controls)
    if _needs_own_methods(task):
        return _extracted(task.task_type, _by_own_methods(ti, state), controls)
    if specific := _specific_lineage(task, state):
        return _extracted(task.task_type, specific(ti), controls, adds=True)
    return {}


def _by_extractor(extractor_class: type, ti: Any, state: str, controls: Any) -> dict[str, Any]:
    name = extractor_class.__name__
    try:
        extractor = extractor_class(ti.task)
        extractor.source_code_enabled = controls.include_source_code
        if state == "running":
            lineage = extractor.extract()
        elif state == "failed" and callable(getattr(extractor, "extract_on_failure", None)):
            lineage = extractor.extract_on_failure(ti)
        else:
            lineage = extractor.extract_on_complete(ti)
        return _extracted(name, lineage, controls, replaces=True)
    except Exception as error:
        return {"extracted": {"by": name, "final": True}, "problems": [_failed(name, error)]}


def _by_own_methods(ti: Any, state: str) -> Any:
    """A method that is missing falls back on the one before it."""
    for name in {"running": (), "failed": (_FAILURE, _COMPLETE)}.get(state, (_COMPLETE,)):
        if callable(method := getattr(ti.task, name, None)):
            return method(ti)
    return method() if callable(method := getattr(ti.task, _START, None)) else None


def _extracted(by: str, lineage: Any, controls: Any, *, adds: bool = False, replaces: bool = False) -> dict[str, Any]:
    extracted = {"by": by, "adds": adds, "replaces": replaces}
    if lineage is not None:
        extracted |= provider.described(
            lineage.inputs, lineage.outputs, lineage.run_facets, lineage.job_facets, controls
        )
        # Datasets that policy has excluded still decide which source is used.
        extracted["final"] = bool(lineage.inputs or lineage.outputs) and settings.dataset_filter(controls) is not None
    return {"extracted": extracted}
