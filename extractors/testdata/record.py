"""Build the providers' real operators, and print how Airflow serializes each and which datasets it names itself.

Run it in the environment `providers` (scripts/install providers). It opens no socket: S3 is moto's, and where an
operator asks another service, a stand-in answers.
"""

import contextlib
import importlib
import inspect
import json
import os
import pathlib
import re
import socket
import sys
import tempfile
import traceback
from unittest import mock

os.environ.update(
    AIRFLOW_HOME=tempfile.mkdtemp(),
    AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    DO_NOT_TRACK="1",
)
socket.socket.connect = socket.socket.connect_ex = mock.Mock(side_effect=OSError("no network"))
socket.getaddrinfo = mock.Mock(side_effect=OSError("no network"))
socket.gethostbyname = lambda host: host
socket.gethostname = lambda: "worker-1"

import grpc  # noqa: E402
import pymysql  # noqa: E402

# gRPC has sockets of its own.
for module in (grpc, grpc.aio):
    module.insecure_channel = module.secure_channel = mock.Mock(side_effect=OSError("no network"))
pymysql.install_as_MySQLdb()

import airflow.providers  # noqa: E402
from airflow.sdk import DAG, BaseOperator  # noqa: E402
from airflow.serialization.serialized_objects import DagSerialization  # noqa: E402
from cases import CASES, CONNECTIONS  # noqa: E402
from stand_ins import services  # noqa: E402

MENTIONS_LINEAGE = re.compile(
    r"get_openlineage_facets|OpenLineageMixin|^class .*(SQL\w*Operator|SqlBaseOperator)\b", re.MULTILINE
)


def classes_in(pattern):
    """Yield the operators of each module whose source matches."""
    for root in map(pathlib.Path, airflow.providers.__path__):
        for file in sorted(root.rglob("*.py")):
            if file.parent.name in ("operators", "transfers", "sensors") and pattern.search(file.read_text()):
                name = ".".join(("airflow.providers", *file.relative_to(root).with_suffix("").parts))
                with contextlib.suppress(ImportError, airflow.exceptions.AirflowOptionalProviderFeatureException):
                    for value in vars(importlib.import_module(name)).values():
                        if inspect.isclass(value) and value.__module__ == name and issubclass(value, BaseOperator):
                            yield value


def supported():
    """Name the operators that the OpenLineage provider's documentation lists."""
    return sorted(
        f"{cls.__module__}.{cls.__name__}"
        for cls in classes_in(MENTIONS_LINEAGE)
        if cls.__name__.endswith("Operator")
        and cls.__name__ != "BaseSQLOperator"
        and any(name.startswith("get_openlineage_facets") for name in dir(cls))
    )


def names(datasets):
    return sorted({f"{dataset.namespace} {dataset.name}" for dataset in datasets})


def own_datasets(case, operator):
    from airflow.providers.openlineage.extractors import ExtractorManager

    with services(operator) as asked:
        if case.execute:
            operator.execute(mock.MagicMock())
        for name, value in case.state.items():
            asked.add("the state after a run")
            setattr(operator, name, value)
        manager = ExtractorManager()
        if operator.inlets or (operator.outlets and not case.execute):
            convert = manager.convert_to_ol_dataset
            inputs, outputs = (filter(None, map(convert, iolets)) for iolets in (operator.inlets, operator.outlets))
        elif hasattr(operator, "get_openlineage_facets_on_complete"):
            found = operator.get_openlineage_facets_on_complete(mock.MagicMock())
            inputs, outputs = found.inputs, found.outputs
        elif hasattr(operator, "get_openlineage_facets_on_start"):
            found = operator.get_openlineage_facets_on_start()
            inputs, outputs = found.inputs, found.outputs
        else:
            return None
        return {"inputs": names(inputs), "outputs": names(outputs), "standIns": sorted(asked)}


def main():
    for conn_id, connection in CONNECTIONS.items():
        os.environ[f"AIRFLOW_CONN_{conn_id.upper()}"] = json.dumps(connection)
    wanted = re.compile(rf"^class ({'|'.join({case.operator for case in CASES})})\(", re.MULTILINE)
    classes = {cls.__name__: cls for cls in classes_in(wanted)}
    dag, recorded, failures = DAG("operators"), {}, []
    for case in CASES:
        cls = classes[case.operator]
        if case.mapped:
            fixed = {name: value for name, value in case.arguments.items() if name != case.mapped}
            cls.partial(task_id=case.id, dag=dag, **fixed).expand(**{case.mapped: [case.arguments[case.mapped]]})
        else:
            cls(task_id=case.id, dag=dag, **case.arguments)
    serialized = DagSerialization.to_dict(dag)
    for case in CASES:
        entry = recorded[case.id] = dict(case.differs)
        if case.runs:
            try:
                entry["own"] = own_datasets(case, classes[case.operator](task_id=case.id, **case.arguments))
            except Exception as error:
                failures.append(f"{case.id}: {error!r} at {traceback.extract_tb(error.__traceback__)[-1]}")
    if failures:
        sys.exit("\n".join(failures))
    for key in ("fileloc", "relative_fileloc", "_processor_dags_folder"):
        serialized["dag"].pop(key, None)
    return {"operators": supported(), "connections": CONNECTIONS, "cases": recorded, "dag": serialized}


if __name__ == "__main__":
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with out, contextlib.redirect_stdout(sys.stderr):
        json.dump(main(), out, sort_keys=True)
