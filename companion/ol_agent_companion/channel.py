"""Stores records as XComs, in Airflow's own table whatever the XCom backend is."""

import functools
import json
from datetime import datetime, timezone
from typing import Any

from .errors import harmless, problem
from .settings import AIRFLOW_2

PREFIX = "ol_agent."
VERSION = 1
MAX_BYTES = 4 << 20


def encode(record: dict[str, Any]) -> str:
    """Leaves the largest members out until the record fits."""
    members = {name: value for name, value in record.items() if value}
    while len(encoded := json.dumps({"version": VERSION, **members}, separators=(",", ":"))) > MAX_BYTES:
        largest = max(members, key=lambda name: len(json.dumps(members[name])))
        del members[largest]
        message = f"the companion left {largest} out of its record, which may hold {MAX_BYTES >> 20} MB"
        members["problems"] = [*members.get("problems", ()), problem("too_large", largest, message)]
    return encoded


def store(ti: Any, name: str, record: dict[str, Any], *, commit: bool = True) -> None:
    key = f"{PREFIX}{ti.try_number}.{name}"
    value = encode({**record, "at": datetime.now(timezone.utc).isoformat()})
    if AIRFLOW_2:
        _insert(ti, key, value, commit)
        return
    from airflow.sdk.execution_time import comms, task_runner

    map_index = -1 if ti.map_index is None else ti.map_index
    task_runner.SUPERVISOR_COMMS.send(
        comms.SetXCom(key=key, value=value, dag_id=ti.dag_id, task_id=ti.task_id, run_id=ti.run_id, map_index=map_index)
    )


def _xcoms_of(ti: Any) -> tuple[Any, list[Any]]:
    from airflow.models.xcom import BaseXCom

    table = BaseXCom.__table__
    return table, [table.c[name] == getattr(ti, name) for name in ("dag_id", "task_id", "run_id", "map_index")]


def _insert(ti: Any, key: str, value: str, commit: bool) -> None:
    from airflow.models.dagrun import DagRun
    from airflow.settings import Session
    from sqlalchemy import select

    table, own = _xcoms_of(ti)
    # The task's own session may hold the lock on its row, for which another would wait for ever.
    session = Session()
    connection = session.connection()
    run = select(DagRun.id).where(DagRun.dag_id == ti.dag_id, DagRun.run_id == ti.run_id).scalar_subquery()
    with connection.begin_nested():
        connection.execute(table.delete().where(*own, table.c.key == key))
        connection.execute(
            table.insert().values(
                dag_run_id=run,
                dag_id=ti.dag_id,
                task_id=ti.task_id,
                run_id=ti.run_id,
                map_index=ti.map_index,
                key=key,
                value=json.dumps(value).encode(),
                # xcom_pull(key=None) gives the newest XCom, which must stay the task's own.
                timestamp=ti.start_date,
            )
        )
    if commit:
        session.commit()


@functools.cache
def spare_records() -> None:
    """Keeps the records when a try begins by clearing its task's XComs.

    The agent may not have read them yet, and a custom backend must not be asked
    to purge a value that it did not write.
    """
    if AIRFLOW_2:
        _spare_rows()
        return
    from airflow.sdk.execution_time.xcom import XCom

    delete = XCom.delete

    def delete_others(key: str, *args: Any, **kwargs: Any) -> Any:
        return None if key.startswith(PREFIX) else delete(key, *args, **kwargs)

    XCom.delete = staticmethod(delete_others)


def _spare_rows() -> None:
    from airflow.models.taskinstance import TaskInstance
    from airflow.utils.session import provide_session

    clear = TaskInstance.clear_xcom_data

    def clear_others(ti: Any, session: Any = None) -> None:
        table, own = _xcoms_of(ti)
        ours = [*own, table.c.key.startswith(PREFIX, autoescape=True)]
        kept = []
        with harmless("keep its earlier records"):
            kept = [dict(row) for row in session.execute(table.select().where(*ours)).mappings()]
            if kept:
                session.execute(table.delete().where(*ours))
        clear(ti, session=session)
        if kept:
            with harmless("put its earlier records back"), session.begin_nested():
                session.execute(table.insert(), kept)

    TaskInstance.clear_xcom_data = provide_session(clear_others)
