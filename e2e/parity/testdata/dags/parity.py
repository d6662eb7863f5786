"""What examples/dags lacks of the things that change the provider's events."""

from datetime import datetime, timedelta
from typing import Any

from airflow.providers.common.compat.lineage.entities import Column, File, Table, User
from airflow.providers.common.compat.sdk import DAG, Asset, BaseOperator, Label, TaskGroup, task
from airflow.providers.common.sql.operators.sql import (
    BranchSQLOperator,
    SQLCheckOperator,
    SQLColumnCheckOperator,
    SQLExecuteQueryOperator,
    SQLTableCheckOperator,
    SQLValueCheckOperator,
)
from airflow.providers.openlineage.api.emission_policy import extend_global_openlineage_emission_policy
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator

WAREHOUSE = "postgres_default"
MACROS = "macros.OpenLineageProviderPlugin"


def bash(task_id: str, **arguments: Any) -> BashOperator:
    return BashOperator(task_id=task_id, bash_command="true", **arguments)


def sql(task_id: str, text: str, **arguments: Any) -> SQLExecuteQueryOperator:
    return SQLExecuteQueryOperator(task_id=task_id, conn_id=WAREHOUSE, sql=text, **arguments)


def announce(lineage_id: str) -> None:
    print(lineage_id)


class CopyToWarehouse(BaseOperator):
    """Knows its lineage only in memory."""

    def execute(self, context: Any) -> None:
        self.key = "orders/" + context["run_id"]

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import Dataset

        return OperatorLineage(
            inputs=[Dataset("s3://shop-landing", self.key)], outputs=[Dataset("file", "/data/orders")]
        )


@task(outlets=[Asset("s3://shop-exports/rows.csv")])
def export(outlet_events: Any = None) -> None:
    """Send an asset event that has an extra."""
    outlet_events[Asset("s3://shop-exports/rows.csv")].extra = {"rows": 4}


with DAG(
    "described",
    schedule=None,
    start_date=datetime(2026, 1, 1),
    doc_md="# Described\n\nIt has “quotes”, and a backslash: \\.",
    tags=["parity", "it's"],
    owner_links={"data": "mailto:data@example.com"},
    default_args={"owner": "data"},
):
    with TaskGroup("outer", tooltip="Outer") as outer, TaskGroup("inner", prefix_group_id=False):
        bash("documented", doc_yaml="a: 1", owner="finance, data", task_display_name="Documented")
    tuned = bash(
        "tuned",
        retries=3,
        retry_delay=timedelta(seconds=1.5),
        retry_exponential_backoff=True,
        max_retry_delay=timedelta(minutes=5),
        execution_timeout=timedelta(hours=1),
        priority_weight=7,
        max_active_tis_per_dag=2,
        trigger_rule="none_failed",
    )
    bash("begin", owner="airflow").as_setup() >> Label("go") >> outer >> tuned >> Label("tidy") >> bash("end")
    bash(
        "entities",
        inlets=[File(url="s3://shop-landing/orders.csv")],
        outlets=[
            Table(
                database="shop",
                cluster="warehouse",
                name="orders",
                columns=[Column(name="id", description="The key", data_type="int")],
                owners=[User(email="data@example.com")],
            )
        ],
    )
    export()
    CopyToWarehouse(task_id="own_methods")
    extend_global_openlineage_emission_policy(bash("silent"), emit=False)
    extend_global_openlineage_emission_policy(bash("without_code"), include_source_code=False)
    extend_global_openlineage_emission_policy(sql("not_extracted", "SELECT 1"), extract_operator_metadata=False)

with DAG("macros", schedule=None, tags=["parity"]):
    BashOperator(
        task_id="ids",
        bash_command=f"echo {{{{ {MACROS}.lineage_parent_id(ti) }}}} {{{{ {MACROS}.lineage_root_parent_id(ti) }}}}",
    )
    PythonOperator(task_id="python", python_callable=announce, op_args=[f"{{{{ {MACROS}.lineage_run_id(ti) }}}}"])
    sql("tagged", f"SELECT name, '{{{{ {MACROS}.lineage_job_name(ti) }}}}' FROM raw.customers")

with DAG("statements", schedule=None, tags=["parity"]):
    sql(
        "two_outputs",
        """
        -- Each output has columns of its own.
        CREATE TABLE staging.regions AS SELECT DISTINCT region FROM raw.customers;
        CREATE TABLE staging.days AS WITH paid AS (SELECT order_date, amount FROM raw.orders)
        SELECT order_date AS day, sum(amount) AS total FROM paid GROUP BY 1;
        """,
        split_statements=True,
    ) >> sql("updates", "UPDATE staging.days d SET total = r.amount FROM raw.refunds r WHERE r.order_id = 0")
    sql("view", "CREATE VIEW analytics.big_orders AS SELECT order_id, amount FROM raw.orders WHERE amount > 100")
    sql("unqualified", "CREATE TABLE notes (note text); INSERT INTO notes (note) SELECT name FROM raw.customers")
    SQLCheckOperator(task_id="check", conn_id=WAREHOUSE, sql="SELECT count(*) FROM raw.orders")
    SQLValueCheckOperator(task_id="value", conn_id=WAREHOUSE, sql="SELECT count(*) FROM raw.refunds", pass_value=1)
    SQLColumnCheckOperator(
        task_id="columns",
        conn_id=WAREHOUSE,
        table="raw.orders",
        column_mapping={"amount": {"min": {"greater_than": 0}}},
    )
    SQLTableCheckOperator(
        task_id="table", conn_id=WAREHOUSE, table="raw.orders", checks={"rows": {"check_statement": "COUNT(*) > 0"}}
    )
    BranchSQLOperator(
        task_id="branch",
        conn_id=WAREHOUSE,
        sql="SELECT count(*) > 0 FROM raw.refunds",
        follow_task_ids_if_true=["refunded"],
        follow_task_ids_if_false=["clean"],
    ) >> [bash("refunded"), bash("clean")]
