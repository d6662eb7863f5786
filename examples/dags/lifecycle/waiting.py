"""Tries that leave their worker and come back, or that a trigger ends."""

from datetime import timedelta
from typing import Any

from airflow.providers.common.compat.sdk import DAG, BaseOperator, Variable
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.providers.standard.sensors.time_delta import WaitSensor
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger

# Airflow fails a task that is scheduled again before its executor has reported the last stint.
PAUSE = timedelta(seconds=15)


def third_poke() -> bool:
    pokes = int(Variable.get("pokes", 0)) + 1
    Variable.set("pokes", str(pokes))
    return pokes % 3 == 0


class DeferOnce(BaseOperator):
    def execute(self, context: Any) -> None:
        self.defer(trigger=TimeDeltaTrigger(PAUSE), method_name="resume")

    def resume(self, context: Any, event: object = None) -> None:
        self.log.info("resumed by %s", event)


class Wait(WaitSensor):
    # Airflow 3 ends this sensor from its trigger. Airflow 2 resumes it here.
    def execute_complete(self, context: Any, event: object = None) -> None:
        pass


with DAG("waiting", schedule=None, tags=["lifecycle"]):
    PythonSensor(task_id="rescheduled", python_callable=third_poke, mode="reschedule", poke_interval=PAUSE)
    DeferOnce(task_id="deferred")
    Wait(task_id="ended_by_trigger", time_to_wait=PAUSE, deferrable=True)
