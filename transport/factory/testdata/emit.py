"""Sends events through the Python client's own transport, and prints them.

Usage: emit.py CONFIG_JSON JOB_NAME...
"""

import json
import sys

from openlineage.client.event_v2 import Job, Run, RunEvent, RunState
from openlineage.client.serde import Serde
from openlineage.client.transport import get_default_factory

config = json.loads(sys.argv[1])
transport = get_default_factory().create(dict(config))
if config["type"] == "gcplineage":
    # The client has no setting for the address. Google's library maps the call to REST.
    from google.cloud.datacatalog_lineage_v1 import LineageClient
    from google.cloud.datacatalog_lineage_v1.services.lineage.transports import LineageRestTransport
    from google.oauth2.credentials import Credentials

    transport.client = LineageClient(
        transport=LineageRestTransport(host=config["url"], credentials=Credentials("granted"))
    )

for name in sys.argv[2:]:
    event = RunEvent(
        eventType=RunState.START,
        eventTime="2026-01-01T00:00:00+00:00",
        run=Run(runId="0190a1b2-c3d4-7e5f-8a6b-7c8d9e0f1a2b"),
        job=Job(namespace="test", name=name),
    )
    transport.emit(event)
    print(Serde.to_json(event))
if config["type"] != "gcplineage":
    transport.close()
