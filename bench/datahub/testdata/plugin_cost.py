"""Prints the CPU seconds that the plugin's listener takes for one SQL task.

Usage: plugin_cost.py REPR_OF_SQL
"""

import ast
import json
import os
import sys
import time
from datetime import UTC, datetime
from types import SimpleNamespace

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG
from datahub_airflow_plugin.datahub_listener import get_airflow_plugin_listener

ROUNDS = 10

sql = ast.literal_eval(sys.argv[1])
with DAG("peer", schedule=None) as dag:
    for n in range(10):
        SQLExecuteQueryOperator(task_id=f"t{n}", conn_id="postgres_default", sql=sql)
listener = get_airflow_plugin_listener()


def report(n):
    task, now = dag.tasks[n % 10], datetime.now(UTC)
    task.sql = f"/* run {n} */ {sql}"  # As for the agent, no two runs have the same text.
    ti = SimpleNamespace(
        task=task, task_id=task.task_id, dag_id="peer", run_id=f"run{n}", try_number=1, start_date=now, end_date=now
    )
    began = time.process_time()
    listener.on_task_instance_running(None, ti)
    listener.on_task_instance_success(None, ti)
    return time.process_time() - began


def in_fork(n):
    """Airflow gives each task a process of its own, with the imports already done."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        os.write(writer, str(report(n)).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(pid, 0)
    return float(os.read(reader, 100))


forked = [in_fork(n) for n in range(ROUNDS)]
warm = [report(ROUNDS + n) for n in range(ROUNDS + 1)][1:]
print("\n" + json.dumps({"forked": sum(forked) / ROUNDS, "warm": sum(warm) / ROUNDS}))
