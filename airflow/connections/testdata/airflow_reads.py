"""Read the connections on standard input as Airflow does, and encrypt as it does."""

import json
import logging
import os
import sys
from typing import Any

request = json.load(sys.stdin)
os.environ["AIRFLOW__CORE__FERNET_KEY"] = request["key"]

from airflow.models.connection import Connection  # noqa: E402
from airflow.secrets.local_filesystem import load_connections_dict  # noqa: E402


def fields(connection: Connection) -> dict[str, Any]:
    names = ("host", "port", "schema", "login", "password")
    return {"type": connection.conn_type, "extra": connection.extra_dejson} | {n: getattr(connection, n) for n in names}


def read(text: str) -> dict[str, Any] | None:
    try:
        return fields(Connection.from_json(text, "c") if text.startswith("{") else Connection("c", uri=text))
    except Exception:
        return None


logging.disable(logging.ERROR)
stored = Connection("c", "snowflake", password="canary-pw1", extra={"account": "acme", "token": "canary-extra1"})
with open(sys.argv[1], "w") as out:
    json.dump(
        {
            "parsed": [read(text) for text in request["texts"]],
            "files": [fields(load_connections_dict(path)["c"]) for path in request["files"]],
            "password": stored._password,
            "extra": stored._extra,
        },
        out,
    )
