"""The smallest useful example: one SQL task that joins two tables into a third."""

from datetime import datetime

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

with DAG(
    "daily_orders",
    description="Orders and revenue for each day and region.",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    default_args={"owner": "analytics"},
    tags=["shop", "sql"],
):
    SQLExecuteQueryOperator(
        task_id="build_daily_orders",
        conn_id="postgres_default",
        sql="""
            CREATE TABLE IF NOT EXISTS analytics.daily_orders AS
            SELECT orders.order_date, customers.region, count(*) AS order_count, sum(orders.amount) AS revenue
            FROM raw.orders
            JOIN raw.customers USING (customer_id)
            GROUP BY 1, 2
        """,
    )
