"""What the operator object holds and Airflow's database does not."""

import datetime
import inspect
import json
import sys
from typing import Any

from airflow.providers.common.compat.sdk import conf

from . import masking, settings

# Data and bind parameters, which name no dataset.
_NOT_RECORDED = {"parameters", "rows", "data", "env", "env_vars", "op_args", "op_kwargs", "templates_dict"}
# Arguments that locate data, and that many operators do not make template fields.
_LOCATING = ("database", "schema", "catalog", "table", "operation")
_MAX_FIELD_BYTES = 3 << 20

# Those attributes in the provider's airflow facet that a serialized DAG may lack.
_TASK_INFO = """column_mapping column_names database deferrable execution_date external_dag_id external_dates_filter
    external_task_group_id external_task_id external_task_ids follow_branch follow_task_ids_if_false
    follow_task_ids_if_true hitl_summary ignore_zero logical_date max_threshold metrics_thresholds min_threshold note
    pass_value postoperator preoperator ratio_formula table_name_with_schema tol trigger_dag_id trigger_run_id"""


def has_cut_sql(task: Any) -> bool:
    sql = getattr(task, "sql", None)
    return sql is not None and len(str(sql)) > conf.getint("core", "max_templated_field_length", fallback=4096)


def has_unstored_source(task: Any, controls: Any) -> bool:
    """Airflow stores only the DAG's own file, and Airflow 2 not which of its functions a task calls."""
    if task.task_type != "PythonOperator" or not (controls.include_source_code and controls.extract_operator_metadata):
        return False
    code = getattr(task.python_callable, "__code__", None)
    return code is not None and (settings.AIRFLOW_2 or code.co_filename != task.dag.fileloc)


def source(task: Any) -> dict[str, Any]:
    try:
        return {"callableSource": masking.text(inspect.getsource(task.python_callable))}
    except OSError:
        return {}  # The function was not read from a file.


def fields(task: Any, controls: Any) -> dict[str, Any]:
    attributes = vars(task)
    found: dict[str, Any] = {}
    for name in (*task.template_fields, *(name for name in _LOCATING if isinstance(attributes.get(name), str))):
        if name in _NOT_RECORDED or (name == "bash_command" and not controls.include_source_code):
            continue
        try:
            value = getattr(task, name)
            if len(json.dumps(value)) <= _MAX_FIELD_BYTES:
                found[name] = masking.plain(value, name)
        except (AttributeError, TypeError, ValueError):
            continue  # Airflow's own rendering of an object is as good as any.
    # An id is no secret, even where it holds a password such as "postgres".
    found.update({name: id_ for name, id_ in attributes.items() if name.endswith("conn_id") and isinstance(id_, str)})
    return found


def info(ti: Any) -> dict[str, Any]:
    task = ti.task
    values = {name: _as_provider_casts(getattr(task, name, None)) for name in _TASK_INFO.split()}
    task_info = masking.plain({name: value for name, value in values.items() if value is not None})
    if version := _provider_version(type(task).__module__):
        task_info["operator_provider_version"] = version
    count = getattr(ti, "expanded_ti_count", None)
    return {"taskInfo": task_info, "instanceInfo": count is not None and {"expanded_ti_count": count}}


def _as_provider_casts(value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()} seconds"
    return str(list(value)) if isinstance(value, set | list | tuple) else value


def _provider_version(module: str) -> str | None:
    parts = module.split(".")
    if parts[:2] != ["airflow", "providers"]:
        return None
    versions = (getattr(sys.modules.get(".".join(parts[:end])), "__version__", None) for end in (3, 4))
    return next((version for version in versions if version), None)


def iolets(task: Any, controls: Any) -> dict[str, Any] | None:
    if not task.inlets and not task.outlets:
        return None
    excluding = settings.dataset_filter(controls)

    def wanted(iolet: Any) -> bool:
        if excluding is None:
            return True
        from airflow.providers.openlineage.extractors import ExtractorManager

        dataset = ExtractorManager.convert_to_ol_dataset(iolet)
        return dataset is None or not excluding.is_excluded(dataset)

    return {side: [_iolet(each) for each in getattr(task, side) if wanted(each)] for side in ("inlets", "outlets")}


def _iolet(iolet: Any) -> dict[str, Any]:
    import attrs

    classes = [cls.__name__ for cls in type(iolet).__mro__]
    name, uri = getattr(iolet, "name", ""), getattr(iolet, "uri", "")
    if "AssetAlias" in classes or "DatasetAlias" in classes:
        return {"kind": "alias", "name": name}
    if uri or "AssetRef" in classes:
        return {"kind": "asset", "name": masking.text(name), "uri": masking.uri(uri)}
    # A subclass of an entity stands for the same dataset.
    known = next((cls for cls in classes if cls in ("Table", "File", "Dataset")), classes[0])
    attributes = attrs.asdict(iolet) if attrs.has(type(iolet)) else {}
    found = masking.plain(attributes)
    if isinstance(attributes.get("namespace"), str):
        found["namespace"] = masking.without_url_passwords(attributes["namespace"])
    return {"kind": "entity", "class": known, "fields": found}
