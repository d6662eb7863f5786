from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG

SQL = """CREATE TABLE analytics.revenue_{} AS SELECT c.region, sum(o.amount) AS revenue
    FROM raw.orders o JOIN raw.customers c USING (customer_id) GROUP BY 1"""


def work(n):
    if n % 2:
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        PostgresHook().run(SQL.format(f"hook_{n}"))


with DAG("timed", schedule=None):
    for n in range(100):
        PythonOperator(task_id=f"python_{n}", python_callable=work, op_args=[n])
        SQLExecuteQueryOperator(task_id=f"sql_{n}", conn_id="postgres_default", sql=SQL.format(n))
