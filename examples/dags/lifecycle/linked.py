"""Runs that another run starts: by an operator, and through an asset alias."""

from datetime import datetime
from typing import Any

from airflow.providers.common.compat.sdk import DAG, Asset, AssetAlias, task
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator

report = Asset("s3://shop-exports/report.csv")
latest_report = AssetAlias("latest_report")


@task(outlets=[latest_report])
def publish(outlet_events: Any = None) -> None:
    outlet_events[latest_report].add(report)


with DAG("linked_parent", schedule=None, tags=["lifecycle"]):
    TriggerDagRunOperator(task_id="trigger", trigger_dag_id="linked_child", conf={"region": "north"})
    publish()

with DAG("linked_child", schedule=None, tags=["lifecycle"]):
    BashOperator(task_id="work", bash_command="true")

with DAG("linked_consumer", schedule=[report], start_date=datetime(2026, 1, 1), tags=["lifecycle"]):
    BashOperator(task_id="read", bash_command="true", inlets=[report])
