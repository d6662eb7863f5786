"""DAGs for a person, or e2e/scenario, to mark and clear while they run or afterwards."""

from datetime import timedelta

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator


def quick(task_id: str) -> BashOperator:
    return BashOperator(task_id=task_id, bash_command="true")


def hangs_once(task_id: str, retries: int = 0) -> BashOperator:
    return BashOperator(
        task_id=task_id,
        bash_command="test {{ ti.try_number }} -gt 1 || exec sleep 600",
        retries=retries,
        retry_delay=timedelta(seconds=0),
    )


def audit(task_id: str) -> SQLExecuteQueryOperator:
    return SQLExecuteQueryOperator(
        task_id=task_id,
        conn_id="postgres_default",
        sql="INSERT INTO analytics.order_audit SELECT order_id, 'try {{ ti.try_number }}' FROM raw.orders",
    )


with DAG("marked_running", schedule=None, tags=["lifecycle"]):
    hangs_once("to_success") >> [quick("never_started"), quick("to_skipped")]
    hangs_once("to_failed")

with DAG("marked_finished", schedule=None, tags=["lifecycle"]):
    audit("to_failed")
    quick("to_failed_in_bulk")

with DAG("marked_blocking", schedule=None, tags=["lifecycle"]):
    BashOperator(task_id="fails", bash_command="false") >> quick("freed")

with DAG("marked_run", schedule=None, tags=["lifecycle"]):
    hangs_once("started") >> quick("waiting")

with DAG("cleared_finished", schedule=None, tags=["lifecycle"]):
    quick("kept") >> audit("rerun")

with DAG("cleared_running", schedule=None, tags=["lifecycle"]):
    # Airflow 2 restarts a cleared task only if it has a retry left.
    hangs_once("restarted", retries=1)

with DAG("timed_out", schedule=None, dagrun_timeout=timedelta(seconds=40), tags=["lifecycle"]):
    hangs_once("started") >> quick("waiting")
