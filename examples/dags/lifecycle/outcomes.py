"""Every way that a task can end by itself, or never start."""

from datetime import timedelta

from airflow.providers.common.compat.sdk import DAG, Asset
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator


def fail() -> None:
    raise ValueError("this task always fails")


def choose() -> str:
    return "chosen"


def do_nothing(context: object) -> None:
    pass


with DAG("outcomes", schedule=None, tags=["lifecycle"]):
    BashOperator(task_id="succeeds", bash_command="true")
    BashOperator(task_id="skips_itself", bash_command="exit 99")
    BashOperator(task_id="template_error", bash_command="echo {{ no_such_name }}")
    BashOperator(
        task_id="retried",
        bash_command="test {{ ti.try_number }} = 3",
        retries=2,
        retry_delay=timedelta(seconds=0),
    )
    PythonOperator(task_id="fails", python_callable=fail) >> BashOperator(
        task_id="upstream_failed", bash_command="true"
    )
    BranchPythonOperator(task_id="branch", python_callable=choose) >> [
        BashOperator(task_id="chosen", bash_command="true"),
        BashOperator(task_id="not_chosen", bash_command="true"),
    ]
    EmptyOperator(task_id="empty")
    EmptyOperator(task_id="empty_with_callback", on_success_callback=do_nothing)
    EmptyOperator(
        task_id="empty_with_assets",
        inlets=[Asset("s3://shop-landing/orders.csv")],
        outlets=[Asset("s3://shop-archive/orders.csv")],
    )
