"""Appends every listener callback to $AIRFLOW_HOME/listener.jsonl.

This is the tests' independent witness of which tries and DAG runs took place.
"""

from __future__ import annotations

import json
import os
from datetime import datetime, timezone
from typing import Any

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin


def record(callback: str, **fields: object) -> None:
    line = json.dumps({"callback": callback, "time": datetime.now(timezone.utc).isoformat(), **fields}, default=str)
    # One unbuffered append, so that lines from different processes never mix.
    with open(os.path.join(os.environ["AIRFLOW_HOME"], "listener.jsonl"), "ab", buffering=0) as file:
        file.write(line.encode() + b"\n")


def record_try(state: str, task_instance: Any, **fields: object) -> None:
    record(
        f"task_{state}",
        dag_id=task_instance.dag_id,
        run_id=task_instance.run_id,
        task_id=task_instance.task_id,
        map_index=-1 if task_instance.map_index is None else task_instance.map_index,
        try_number=task_instance.try_number,
        **fields,
    )


def record_run(state: str, dag_run: Any, message: str) -> None:
    record(
        f"dag_run_{state}",
        dag_id=dag_run.dag_id,
        run_id=dag_run.run_id,
        clear_number=dag_run.clear_number,
        message=message,
    )


class Recorder:
    @hookimpl
    def on_task_instance_running(self, task_instance: Any) -> None:
        record_try("running", task_instance)

    @hookimpl
    def on_task_instance_success(self, task_instance: Any) -> None:
        record_try("success", task_instance)

    @hookimpl
    def on_task_instance_failed(self, task_instance: Any, error: object) -> None:
        record_try("failed", task_instance, message=str(error))

    # Optional, since older versions of Airflow lack this hook.
    @hookimpl(optionalhook=True)
    def on_task_instance_skipped(self, task_instance: Any) -> None:
        record_try("skipped", task_instance)

    @hookimpl
    def on_dag_run_running(self, dag_run: Any, msg: str) -> None:
        record_run("running", dag_run, msg)

    @hookimpl
    def on_dag_run_success(self, dag_run: Any, msg: str) -> None:
        record_run("success", dag_run, msg)

    @hookimpl
    def on_dag_run_failed(self, dag_run: Any, msg: str) -> None:
        record_run("failed", dag_run, msg)


class RecorderPlugin(AirflowPlugin):
    name = "record_listener"
    listeners = [Recorder()]
