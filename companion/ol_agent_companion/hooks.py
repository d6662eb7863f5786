"""What Airflow's hook lineage collector has gathered, and the connections behind it."""

import json
import re
import sys
from typing import Any

from . import masking, settings
from .errors import harmless

# The keys of a connection's extra that the agent names datasets by. None holds a credential.
LOCATING_KEYS = frozenset(
    """account aws_conn_id aws_domain catalog cluster-identifier cluster_identifier database database_id database_type
    host iam instance_id project project_id redshift region region_name schema service_name sid
    sqlalchemy_scheme""".split()  # noqa: SIM905
)
# For these the login is also the default schema.
_LOGIN_LOCATES = ("oracle", "teradata")
# For the others, a hook's "schema" is a database, as a connection's is.
_HAVE_REAL_SCHEMAS = ("snowflake", "databricks", "trino", "presto")
_SEARCH_PATH = re.compile(r"search[_-]path=(?:\\.|\S)+")
# The host field may hold a whole JDBC URL: its login, Oracle's user/password, and all parameters but the database.
_HOST_CREDENTIALS = re.compile(r"(?<=//)[^/;?]*@|(?<=:)[^:/;?]+/[^/@]+(?=@)|[;?&](?!database(?:Name)?=)[^;?&]*", re.I)


def activity(task: Any, controls: Any, may_fetch: bool) -> dict[str, Any]:
    # A SQL operator keeps its hook, whether or not hook lineage is on.
    sql_hooks = [hook] if (hook := vars(task).get("_hook")) is not None else []
    found: dict[str, Any] = {}
    if controls.hook_lineage and (collected := _collected()) is not None:
        queries = [extra for extra in getattr(collected, "extra", ()) if extra.key == "sql_job"]
        sql_hooks += [query.context for query in queries]
        found["statements"] = [statement for query in queries if (statement := _statement(query))]
        for side in ("inputs", "outputs"):
            assets = getattr(collected, side)
            kept = [info for info in assets if not _is_excluded(info, controls)]
            found[side] = [
                {"uri": masking.uri(info.asset.uri), "hook": masking.class_path(info.context)} for info in kept
            ]
            found["withheld"] = found.get("withheld") or len(kept) < len(assets)
    connections = []
    for conn_id, hook in {_conn_id(hook): hook for hook in sql_hooks}.items():
        with harmless(f"read the connection {conn_id}"):
            if conn_id and (conn := vars(hook).get("_connection") or (may_fetch and hook.get_connection(conn_id))):
                connections.append(_coordinates(conn_id, conn))
    return {"hooks": {name: value for name, value in found.items() if value}, "connections": connections}


def _collected() -> Any:
    """Making a collector loads every provider, so none is made where no hook has asked for it."""
    if module := sys.modules.get("airflow.sdk.lineage"):
        in_use = module.get_hook_lineage_collector.cache_info().currsize > 0
    else:
        in_use = getattr(sys.modules.get("airflow.lineage.hook"), "_hook_lineage_collector", None) is not None
    if not in_use:
        return None
    from airflow.providers.common.compat.lineage.hook import get_hook_lineage_collector

    return get_hook_lineage_collector().collected_assets


def _is_excluded(info: Any, controls: Any) -> bool:
    hook = masking.class_path(info.context)
    if (excluding := settings.dataset_filter(controls, hook)) is None:
        return False
    from airflow.providers.common.compat.openlineage.utils.utils import translate_airflow_asset

    dataset = translate_airflow_asset(info.asset, info.context)
    return dataset is not None and bool(excluding.is_excluded(dataset, hook))


def _conn_id(hook: Any) -> str:
    conn_id = getattr(hook, getattr(hook, "conn_name_attr", ""), None)
    return conn_id if isinstance(conn_id, str) else ""


def _statement(query: Any) -> dict[str, str] | None:
    hook, value = query.context, query.value
    if not value.get("sql") and not value.get("job_id"):
        return None
    own = {name: setting for name, setting in getattr(hook, "__dict__", {}).items() if isinstance(setting, str)}
    database, schema = own.get("database") or own.get("catalog"), own.get("schema")
    if getattr(hook, "conn_type", "") not in _HAVE_REAL_SCHEMAS:
        database, schema = database or schema, None
    statement = {
        "sql": masking.text(_sql_text(value.get("sql") or "")),
        "hook": masking.class_path(hook),
        "connId": _conn_id(hook),
        "reason": not _conn_id(hook) and f"{type(hook).__name__} names no connection",
        "database": value.get("default_db") or database,
        "schema": value.get("default_schema") or schema,
        "queryId": value.get("job_id"),
    }
    return {name: str(member) for name, member in statement.items() if member}


def _sql_text(sql: Any) -> str:
    # psycopg's composed SQL prints as a Python object.
    return str(sql.as_string(None) if type(sql).__module__.startswith("psycopg.") else sql)


def _coordinates(conn_id: str, conn: Any) -> dict[str, Any]:
    try:
        stored = dict(json.loads(conn.extra or "{}"))
    except (TypeError, ValueError):
        stored = {}
    extra = {
        key: value
        for key, value in stored.items()
        if key.split("__")[-1] in LOCATING_KEYS and isinstance(value, str | int)
    }
    if search_path := _SEARCH_PATH.search(str(stored.get("options", ""))):
        extra["options"] = search_path.group()
    return {
        "id": conn_id,
        "type": conn.conn_type or "",
        "host": _HOST_CREDENTIALS.sub("", conn.host or ""),
        "port": int(conn.port or 0),
        "schema": conn.schema or "",
        "login": (conn.login or "") if conn.conn_type in _LOGIN_LOCATES else "",
        "extra": extra,
    }
