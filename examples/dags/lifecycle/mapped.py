"""Tasks and groups that expand, over a literal list, an XCom and an empty list."""

from airflow.providers.common.compat.sdk import DAG, task, task_group
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator


@task
def regions() -> list[str]:
    return ["north", "south"]


@task
def nothing() -> list[str]:
    return []


@task
def show(value: str) -> None:
    print(value)


@task_group
def each(value: str) -> None:
    show(value)


with DAG("mapped", schedule=None, tags=["lifecycle"]):
    SQLExecuteQueryOperator.partial(task_id="literal", conn_id="postgres_default").expand(
        sql=["SELECT count(*) FROM raw.orders", "SELECT count(*) FROM raw.customers"]
    )
    show.override(task_id="from_xcom").expand(value=regions())
    show.override(task_id="over_nothing").expand(value=nothing())
    each.expand(value=["east", "west"])
