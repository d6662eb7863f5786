"""Runs that stay open with no task running, which lets Airflow delete or migrate them."""

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.standard.sensors.python import PythonSensor


def never():
    return False


for dag_id in ("unfinished", "unfinished_too"):
    with DAG(dag_id, schedule=None):
        PythonSensor(task_id="wait", python_callable=never, mode="reschedule", poke_interval=3600)
