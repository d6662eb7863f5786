"""Tasks that do next to nothing, so that the cost of reporting them stands out."""

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG


def nothing():
    pass


with DAG("many_tasks", schedule=None):
    for n in range(50):
        PythonOperator(task_id=f"python_{n}", python_callable=nothing)
        SQLExecuteQueryOperator(
            task_id=f"sql_{n}",
            conn_id="postgres_default",
            sql=f"""
                CREATE TABLE IF NOT EXISTS analytics.revenue_{n} AS
                SELECT o.order_date, c.region, sum(o.amount) AS revenue
                FROM raw.orders o JOIN raw.customers c USING (customer_id)
                WHERE c.region <> '{{{{ run_id }}}}'
                GROUP BY 1, 2
            """,
        )
