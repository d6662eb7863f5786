"""A DAG that e2e/scenario rewrites between two runs, by changing TABLE."""

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator

TABLE = "orders"

with DAG("edited", schedule=None, tags=["lifecycle", TABLE]):
    SQLExecuteQueryOperator(task_id="count", conn_id="postgres_default", sql=f"SELECT count(*) FROM raw.{TABLE}")
    BashOperator(task_id=f"only_{TABLE}", bash_command="true")
