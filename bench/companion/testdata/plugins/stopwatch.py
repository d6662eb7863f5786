"""Times each listener's callbacks inside a task. The task waits for all of them."""

import os
import time

from airflow.sdk.listener import get_listener_manager
from airflow.sdk.plugins_manager import AirflowPlugin
from pluggy import HookimplMarker

CALLBACKS = ["on_task_instance_running", "on_task_instance_success", "before_stopping"]


def timed(function, listener):
    def call(*args):
        began = time.perf_counter()
        try:
            return function(*args)
        finally:
            with open(os.path.join(os.environ["AIRFLOW_HOME"], "times.txt"), "a") as times:
                times.write(f"{listener} {time.perf_counter() - began}\n")

    return call


class Stopwatch:
    @HookimplMarker("airflow")
    def on_starting(self, component):
        if type(component).__name__ == "TaskRunnerMarker":
            for name in CALLBACKS:
                for each in getattr(get_listener_manager().hook, name).get_hookimpls():
                    each.function = timed(each.function, type(each.plugin).__name__)


class StopwatchPlugin(AirflowPlugin):
    name = "stopwatch"
    listeners = [Stopwatch()]
