"""Answer the cases on standard input with the provider's own resolver, and with re."""

import json
import logging
import os
import re
import sys
import warnings
from types import SimpleNamespace
from typing import Any

# The provider then reads its settings afresh on each call.
os.environ["PYTEST_VERSION"] = "1"

from airflow.providers.openlineage.utils import emission_policy

FLAGS = ("emit", "extract_operator_metadata", "include_source_code", "hook_lineage", "include_full_task_info")


def params(authored: dict[str, Any]) -> dict[str, Any]:
    return {"_openlineage_emission_policy": authored.get("policy"), "_selective_enable_ol": authored.get("enabled")}


def resolve(case: dict[str, Any]) -> dict[str, Any]:
    os.environ.update({f"AIRFLOW__OPENLINEAGE__{key}": value for key, value in case["settings"].items()})
    spec = case["task"]
    task = type(spec["class"], (), {"__module__": spec["module"]})()
    task.params = params(spec.get("authored", {}))
    dag = SimpleNamespace(params=params(case["dag"].get("authored", {})), tasks=[task])
    policy = emission_policy.resolve_task_emission_policy(task, case["dag"]["id"], spec["id"])
    return {
        "flags": [getattr(policy, flag) for flag in FLAGS],
        "dagRun": emission_policy.resolve_dag_emission_policy(case["dag"]["id"], dag).emit,
        "valid": len(emission_policy._parse_user_rules()),
        "kept": [
            not policy.dataset_filter.is_excluded(SimpleNamespace(**dataset), dataset.get("hook"))
            for dataset in case["datasets"]
        ],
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
            "cases": [resolve(case) for case in request["cases"]],
            "matches": [fullmatch(pattern, request["texts"]) for pattern in request["patterns"]],
        },
        out,
    )
