"""Two DAGs joined by an asset, with SQL from a file, declared inlets and a retry."""

from datetime import datetime, timedelta
from typing import Any

from airflow.providers.common.compat.sdk import DAG, Asset, TaskGroup
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator

refunds_file = Asset("s3://shop-landing/refunds.csv")
values_file = Asset("s3://shop-exports/customer_value.csv")
values_ready = Asset("customer_value_ready")


def check_refunds(ti: Any) -> None:
    if ti.try_number == 1:
        raise TimeoutError("the refunds file has not arrived yet")


with DAG(
    "customer_value",
    description="What each customer has spent, after refunds.",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    default_args={"owner": "analytics, finance"},
    tags=["shop"],
):
    check = PythonOperator(
        task_id="check_refunds",
        python_callable=check_refunds,
        inlets=[refunds_file],
        retries=1,
        retry_delay=timedelta(seconds=2),
    )
    with TaskGroup("transform") as transform:
        net_orders = SQLExecuteQueryOperator(
            task_id="net_orders",
            conn_id="postgres_default",
            sql="sql/net_orders.sql",
            doc_md="Subtracts **refunds** from each order.",
        )
        lifetime_value = SQLExecuteQueryOperator(
            task_id="lifetime_value",
            conn_id="postgres_default",
            sql=[
                "DELETE FROM analytics.customer_value",
                """
                INSERT INTO analytics.customer_value (customer_id, region, lifetime_value)
                SELECT c.customer_id, c.region, sum(n.net_amount)
                FROM staging.net_orders n JOIN raw.customers c ON c.customer_id = n.customer_id
                GROUP BY c.customer_id, c.region
                """,
            ],
        )
        net_orders >> lifetime_value
    export = BashOperator(
        task_id="export",
        bash_command="echo exporting {{ run_id }}",
        outlets=[values_file, values_ready],
    )
    check >> transform >> export

with DAG(
    "region_targets",
    description="Next period's target for each region.",
    schedule=[values_ready],
    start_date=datetime(2026, 1, 1),
    default_args={"owner": "finance"},
    tags=["shop"],
):
    SQLExecuteQueryOperator.partial(
        task_id="set_target",
        conn_id="postgres_default",
        sql="""
            INSERT INTO analytics.region_targets (region, target)
            SELECT region, sum(lifetime_value) * 1.1 FROM analytics.customer_value
            WHERE region = %(region)s GROUP BY region
        """,
    ).expand(parameters=[{"region": "north"}, {"region": "south"}])
