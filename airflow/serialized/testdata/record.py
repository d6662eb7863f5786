"""Record a DAG as the installed Airflow serializes it, and as its provider describes it.

Usage: python record.py OUTPUT.json.gz
"""

from __future__ import annotations

import gzip
import json
import sys
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace
from typing import Any

from airflow.providers.common.compat.lineage.entities import Column, File, Table, User
from airflow.providers.common.compat.sdk import DAG, Asset, AssetAlias, Label, TaskGroup, task, task_group
from airflow.providers.common.compat.standard.operators import PythonOperator
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.common.sql.sensors.sql import SqlSensor
from airflow.providers.openlineage.api.emission_policy import extend_global_openlineage_emission_policy
from airflow.providers.openlineage.utils import utils
from airflow.providers.openlineage.utils.selective_enable import disable_lineage, enable_lineage
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.serialization import serialized_objects
from openlineage.client.serde import Serde

START = datetime(2026, 1, 1, tzinfo=timezone.utc)


def tidy() -> None:
    """Do nothing."""


def build() -> Any:
    """Return a DAG that uses most of what a serialized DAG can hold."""
    with DAG(
        "shapes",
        start_date=START,
        schedule="0 3 * * *",
        description="Many shapes",
        tags=["b", "a"],
        owner_links={"data": "mailto:data@example.com"},
        default_args={"owner": "data", "retries": 2},
        params={"api_key": "param-secret"},
    ) as dag:
        begin = EmptyOperator(task_id="begin", owner="airflow")
        table = Table(
            database="shop",
            cluster="warehouse",
            name="it's",
            columns=[Column(name="id", description=None, data_type="int")],
            owners=[User(email="data@example.com")],
        )
        with TaskGroup("load", tooltip="Loads"), TaskGroup("inner", prefix_group_id=False):
            query = SQLExecuteQueryOperator(
                task_id="query",
                conn_id="shop",
                sql=["INSERT INTO a SELECT * FROM b", "DELETE FROM b"],
                parameters={"card": "bound-secret"},
                database="shop",
                doc_md="# Query",
                execution_timeout=timedelta(minutes=2),
                retry_exponential_backoff=True,
                inlets=[Asset("s3://bucket/in", extra={"k": 1}), table],
                outlets=[AssetAlias("latest"), File(url="s3://bucket/out")],
            )
        long = SQLExecuteQueryOperator(task_id="long", conn_id="shop", sql="SELECT 1 " * 600)
        bash = BashOperator(task_id="bash", bash_command="echo {{ ds }}", env={"PASSWORD": "env-secret"})
        python = PythonOperator(task_id="python", python_callable=tidy, trigger_rule="all_done", owner="x, data")
        mapped = SQLExecuteQueryOperator.partial(task_id="mapped", conn_id="shop", retries=5).expand(
            sql=["SELECT 1", "SELECT 2"], database=["d1", "d2", "d3"]
        )
        SQLExecuteQueryOperator.partial(task_id="files", conn_id="shop").expand(sql=["SELECT 1", "more.sql"])
        BashOperator.partial(task_id="listed").expand_kwargs([{"bash_command": "a"}, {"bash_command": "b"}])
        SqlSensor(task_id="sensor", conn_id="shop", sql="SELECT 1", mode="reschedule")
        EmptyOperator(task_id="publish", outlets=[Asset("s3://bucket/done")])
        TriggerDagRunOperator(task_id="trigger", trigger_dag_id="other", task_display_name="Trigger it")

        @task
        def names() -> list[str]:
            return []

        @task
        def greet(name: str) -> None:
            print(name)

        @task_group
        def each(name: Any) -> None:
            greet(name)

        greet.override(task_id="late").expand(name=names())
        each.expand(name=["x", "y"])
        begin >> Label("go") >> dag.task_group_dict["load"] >> Label("done") >> long
        long >> Label("next") >> bash >> [python, mapped]
    enable_lineage(dag)
    disable_lineage(bash)
    extend_global_openlineage_emission_policy(query, include_source_code=False)
    return dag


def record(path: str) -> None:
    """Write the serialized DAG, the provider's view of each task, and its job facet."""
    dag = build()
    dag.fileloc = "dags/shapes.py"
    codec = getattr(serialized_objects, "DagSerialization", None) or serialized_objects.SerializedDAG
    stored = json.loads(json.dumps(codec.to_dict(dag)))
    stored["dag"].pop("_processor_dags_folder", None)
    loaded = codec.from_dict(json.loads(json.dumps(stored)))
    seen = {
        "dag": utils.DagInfo(loaded),
        "tasks": {t.task_id: utils.TaskInfo(t) for t in dag.tasks},
        "job": Serde.to_dict(utils.get_airflow_job_facet(SimpleNamespace(dag=loaded))["airflow"]),
    }
    text = json.dumps({"serialized": stored, "provider": json.loads(Serde.to_json(seen))}, indent=1)
    with gzip.GzipFile(path, "wb", mtime=0) as out:
        out.write(text.encode())


if __name__ == "__main__":
    record(sys.argv[1])
