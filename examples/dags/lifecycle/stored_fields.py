"""What Airflow cuts, masks or leaves out when it stores a task.

Each secret here begins with "hush", so that a test can search for leaks.
"""

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.common.sql.sensors.sql import SqlSensor
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator

MANY_IDS = ", ".join(str(order_id) for order_id in range(1200))


def audit_through_hook() -> None:
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    PostgresHook().run("INSERT INTO analytics.order_audit SELECT order_id, 'refunded' FROM raw.refunds")


with DAG("stored_fields", schedule=None, params={"api_key": "hush-param"}, tags=["lifecycle"]):
    SQLExecuteQueryOperator(
        task_id="long_sql",
        conn_id="postgres_default",
        sql=f"""
            INSERT INTO analytics.order_audit SELECT order_id, 'listed' FROM raw.orders WHERE order_id IN ({MANY_IDS})
            AND customer_id IN (SELECT customer_id FROM raw.customers)
        """,
    )
    SQLExecuteQueryOperator(
        task_id="bind_parameters",
        conn_id="postgres_default",
        sql="SELECT region FROM raw.customers WHERE name IN (%(name)s, %(password)s)",
        parameters={"name": "hush-bind", "password": "hush-bind-password"},
    )
    SQLExecuteQueryOperator(
        task_id="secrets_in_sql",
        conn_id="postgres_default",
        sql="SELECT name FROM raw.customers WHERE name IN ('{{ params.api_key }}', '{{ var.value.shop_secret }}')",
    )
    SQLExecuteQueryOperator(task_id="failing_sql", conn_id="postgres_default", sql="SELECT * FROM raw.no_such_table")
    SqlSensor(task_id="sql_sensor", conn_id="postgres_default", sql="SELECT count(*) FROM raw.orders")
    BashOperator(task_id="url_with_password", bash_command="echo postgresql://loader:hush-url@warehouse/shop")
    PythonOperator(task_id="sql_through_hook", python_callable=audit_through_hook)
