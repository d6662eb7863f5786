"""Tasks that kill their own process, and one that takes its supervisor along."""

import os
import signal
from datetime import timedelta
from typing import Any

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.standard.operators.python import PythonOperator


def die_once(ti: Any) -> None:
    if ti.try_number == 1:
        os.kill(os.getpid(), signal.SIGKILL)


def die_with_supervisor() -> None:
    os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


with DAG("killed", schedule=None, tags=["lifecycle"]):
    PythonOperator(task_id="no_retry", python_callable=die_once)
    PythonOperator(task_id="with_retry", python_callable=die_once, retries=1, retry_delay=timedelta(seconds=0))
    PythonOperator(task_id="with_supervisor", python_callable=die_with_supervisor)
