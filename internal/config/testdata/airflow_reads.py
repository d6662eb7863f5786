"""Read the files and environments on standard input as Airflow and its provider do."""

import configparser
import io
import json
import os
import sys
from typing import Any

# The provider then reads its settings afresh on each call.
os.environ["PYTEST_VERSION"] = "1"

from airflow._shared.configuration.parser import expand_env_var
from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter
from openlineage.client import OpenLineageClient
from openlineage.client.transport.noop import NoopConfig, NoopTransport


def read_option(text: str, key: str) -> str | None:
    parser = configparser.ConfigParser()
    try:
        parser.read_file(io.StringIO(text, newline=None))
        return expand_env_var(parser.get("s", key, fallback="unset"))
    except configparser.Error:
        return None


def transport(variables: dict[str, str]) -> Any:
    before = dict(os.environ)
    os.environ.update(variables)
    config = OpenLineageAdapter().get_openlineage_config()
    found = OpenLineageClient(config=config, transport=NoopTransport(NoopConfig())).config.transport
    os.environ.clear()
    os.environ.update(before)
    return found


request = json.load(sys.stdin)
os.environ.update(request["env"])
with open(sys.argv[1], "w") as out:
    json.dump(
        {
            "values": [read_option(text, "a") for text in request["files"]],
            "transports": [transport(variables) for variables in request["environments"]],
        },
        out,
    )
