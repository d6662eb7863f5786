"""Answer the cases on standard input with the provider's own resolver, and with re."""

import itertools
import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

# The provider then reads its settings afresh on each call.
os.environ["PYTEST_VERSION"] = "1"

from airflow.providers.openlineage.api.emission_policy import extend_global_openlineage_emission_policy as extend
from airflow.providers.openlineage.utils import emission_policy
from airflow.providers.openlineage.utils.selective_enable import disable_lineage, enable_lineage
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task
from airflow.serialization.serialized_objects import DagSerialization

FLAGS = ("emit", "extract_operator_metadata", "include_source_code", "hook_lineage", "include_full_task_info")


def params(authored: dict[str, Any]) -> dict[str, Any]:
    return {"_openlineage_emission_policy": authored.get("policy"), "_selective_enable_ol": authored.get("enabled")}


def resolve(case: dict[str, Any]) -> dict[str, Any]:
    os.environ.update({f"AIRFLOW__OPENLINEAGE__{key}": value for key, value in case["settings"].items()})
    spec = case["task"]
    operator = type(spec["class"], (), {"__module__": spec["module"]})()
    operator.params = params(spec.get("authored", {}))
    dag = SimpleNamespace(params=params(case["dag"].get("authored", {})), tasks=[operator])
    policy = emission_policy.resolve_task_emission_policy(operator, case["dag"]["id"], spec["id"])
    return {
        "flags": [getattr(policy, flag) for flag in FLAGS],
        "dagRun": emission_policy.resolve_dag_emission_policy(case["dag"]["id"], dag).emit,
        "valid": len(emission_policy._parse_user_rules()),
        "kept": [
            not policy.dataset_filter.is_excluded(SimpleNamespace(**dataset), dataset.get("hook"))
            for dataset in case["datasets"]
        ],
    }


def authored_dags() -> Iterator[DAG]:
    """Yield a DAG for each call of the authoring API, on each target, before and after the tasks exist."""
    calls: list[Callable[[Any], Any]] = [
        enable_lineage,
        disable_lineage,
        lambda target: extend(target, emit=False),
        lambda target: extend(target, emit_dag_events=False, include_source_code=False, exclude_datasets=["s3://.*"]),
        lambda target: extend(extend(target, emit=True), hook_lineage=False, include_full_task_info=True),
    ]
    for call, target in itertools.product(calls, ("early", "dag", "plain", "mapped", "decorated")):
        with DAG("d") as dag:
            if target == "early":
                call(dag)
            targets = {
                "dag": dag,
                "plain": BashOperator(task_id="plain", bash_command="true"),
                "mapped": BashOperator.partial(task_id="mapped").expand(bash_command=["true"]),
                "decorated": task(task_id="decorated")(fullmatch)("a", []),
            }
            if target != "early":
                call(targets[target])
        yield dag


def resolve_authored(selective: bool) -> Iterator[dict[str, Any]]:
    os.environ["AIRFLOW__OPENLINEAGE__SELECTIVE_ENABLE"] = str(selective)
    for dag in authored_dags():
        policies = {t.task_id: emission_policy.resolve_task_emission_policy(t, "d", t.task_id) for t in dag.tasks}
        yield {
            "selective": selective,
            "serialized": DagSerialization.to_dict(dag),
            "dagRun": emission_policy.resolve_dag_emission_policy("d", dag).emit,
            "tasks": {
                name: [getattr(policy, flag) for flag in FLAGS] + [bool(policy.dataset_filter.get_patterns())]
                for name, policy in policies.items()
            },
        }


def fullmatch(pattern: str, texts: list[str]) -> list[bool] | None:
    try:
        compiled = re.compile(pattern)
    except (re.error, ValueError):
        return None
    return [compiled.fullmatch(text) is not None for text in texts]


logging.disable(logging.WARNING)
warnings.simplefilter("ignore")
request = json.load(sys.stdin)
with open(sys.argv[1], "w") as out:
    json.dump(
        {
            "authored": [*resolve_authored(selective=False), *resolve_authored(selective=True)],
            "cases": [resolve(case) for case in request["cases"]],
            "matches": [fullmatch(pattern, request["texts"]) for pattern in request["patterns"]],
        },
        out,
    )
