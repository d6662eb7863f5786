"""A plugin for an operator that rebuilds a table from a query. It also names each task's team in a run facet."""

import json
import sys
from typing import Any


def extract(task: dict[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {"runFacets": {"team": {"name": task["dagId"].partition("_")[0]}}}
    if task["operator"] == "RebuildTableOperator":
        fields = task["fields"]
        # The agent parses the SQL, and names its tables and columns.
        sql = f"CREATE TABLE {fields['table']} AS {fields['select']}"
        result["query"] = {"connId": fields["warehouse_conn_id"], "sql": sql}
    return result


def send(message: dict[str, Any]) -> None:
    print(json.dumps(message), flush=True)


send({"protocol": 1, "operators": ["RebuildTableOperator"], "everyTask": True})
for line in sys.stdin.buffer:
    task = json.loads(line)
    try:
        send({"id": task["id"], **extract(task)})
    except KeyError as field:
        send({"id": task["id"], "error": f"the field {field} is missing"})
