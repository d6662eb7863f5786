"""Task groups that repeat. Airflow 3.4 introduced them; earlier versions find no DAG here."""

from importlib.metadata import version
from typing import Any

from airflow.providers.common.compat.sdk import DAG, task, task_group
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from packaging.version import Version


@task_group
def fixed() -> None:
    SQLExecuteQueryOperator(task_id="count", conn_id="postgres_default", sql="SELECT count(*) FROM raw.refunds")


@task
def add_pass(value: int, *, loop: Any) -> int:
    return value + loop.index


@task_group
def conditional() -> None:
    add_pass.expand(value=[1, 2])


def large_enough(*, loop: Any) -> bool:
    return min(loop.result) >= 3


if Version(version("apache-airflow")) >= Version("3.4"):
    with DAG("loops", schedule=None, tags=["lifecycle"]):
        fixed.loop(max_iterations=2)
        conditional.loop(max_iterations=5, until=large_enough)
