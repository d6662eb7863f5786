"""What a team has written for the provider, and a backend that accepts only its own XComs."""

import json
import os
import uuid
from pathlib import Path

try:
    from airflow.sdk.bases.xcom import BaseXCom
except ImportError:
    from airflow.models.xcom import BaseXCom


class FileXCom(BaseXCom):
    @staticmethod
    def serialize_value(value, *, key=None, task_id=None, dag_id=None, run_id=None, map_index=None):
        path = Path(os.environ["AIRFLOW_HOME"], f"xcom-{uuid.uuid4()}.json")
        path.write_text(json.dumps(value, default=str))
        return BaseXCom.serialize_value(str(path))

    @staticmethod
    def deserialize_value(result):
        return json.loads(Path(BaseXCom.deserialize_value(result)).read_text())

    @classmethod
    def purge(cls, xcom, *args):
        os.remove(xcom.value)
