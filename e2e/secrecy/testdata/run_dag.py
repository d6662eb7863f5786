"""Run the careless DAG in a new Airflow on SQLite, and answer with its AIRFLOW_HOME."""

import contextlib
import json
import os
import shutil
import sqlite3
import sys
from pathlib import Path

home = Path(os.environ["AIRFLOW_HOME"])
(home / "dags").mkdir()
shutil.copy(Path(__file__).with_name("careless.py"), home / "dags")
os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "false"
with sqlite3.connect(home / "shop.db") as shop:
    shop.executescript("CREATE TABLE orders (amount, note); CREATE TABLE totals (amount)")


def airflow(*args: str) -> None:
    from airflow.cli.cli_parser import get_parser

    parsed = get_parser().parse_args(args)
    parsed.func(parsed)


def connection(conn_id: str, **fields: object) -> None:
    airflow("connections", "add", conn_id, "--conn-json", json.dumps(fields))


airflow("db", "migrate")
connection("shop", conn_type="sqlite", host=str(home / "shop.db"))
connection("vendor", conn_type="http", password="canary-connection1", extra={"api_key": "canary-extra1"})
airflow("variables", "set", "vendor_token", "canary-variable1")
# Some of its tasks are meant to fail.
with contextlib.suppress(SystemExit):
    airflow("dags", "test", "careless", "--conf", json.dumps({"auth": {"password": "canary-conf1"}}))
Path(sys.argv[1]).write_text(json.dumps(str(home)))
