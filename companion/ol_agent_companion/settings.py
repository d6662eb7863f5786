"""The switches that the companion shares with the agent, and the provider's policy."""

import os
from dataclasses import dataclass
from typing import Any

from airflow.providers.common.compat.sdk import conf
from airflow.providers.openlineage import conf as provider_conf
from airflow.version import version as airflow_version

AIRFLOW_2 = airflow_version.startswith("2.")

# Read now, since the companion later makes the provider's code believe that it is on.
PROVIDER_IS_OFF: bool = provider_conf.is_disabled()


def _switch(section: str, key: str) -> bool | None:
    if not conf.get(section, key, fallback=""):
        return None
    return bool(conf.getboolean(section, key))


def _sends_openlineage() -> bool:
    own = _switch("ol_agent", "openlineage")
    if own is not None:
        return own
    legacy = os.getenv("OPENLINEAGE_DISABLED", "").strip().lower() in ("true", "1", "t")
    return not (legacy or _switch("openlineage", "disabled"))


def _sends_datahub() -> bool:
    own = _switch("ol_agent", "datahub")
    return bool(_switch("datahub", "enabled") if own is None else own)


def records() -> bool:
    return _switch("ol_agent", "companion") is not False and (_sends_openlineage() or _sends_datahub())


def replaces_provider() -> bool:
    return PROVIDER_IS_OFF and records() and _sends_openlineage()


def has_python_options() -> bool:
    return bool(provider_conf.custom_extractors() or provider_conf.custom_run_facets())


def has_rules() -> bool:
    return bool(
        conf.get("openlineage", "emission_policy", fallback="").strip() not in ("", "[]")
        or provider_conf.disabled_operators()
        or provider_conf.selective_enable()
        or provider_conf.include_full_task_info()
        or not provider_conf.is_source_enabled()
    )


@dataclass(frozen=True)
class _NoRules:
    """The provider's EmissionPolicy where nothing has been said."""

    emit: bool = True
    extract_operator_metadata: bool = True
    include_source_code: bool = True
    hook_lineage: bool = True
    include_full_task_info: bool = False


def controls(task: Any) -> Any:
    """Asks the provider's resolver, unless it has nothing to resolve: importing it costs more than all the rest."""
    authored = any("_openlineage_emission_policy" in (owner.params or ()) for owner in (task, task.dag))
    if not authored and not has_rules():
        return _NoRules()
    from airflow.providers.openlineage.utils.emission_policy import resolve_task_emission_policy

    return resolve_task_emission_policy(operator=task, dag_id=task.dag_id, task_id=task.task_id)


def dataset_filter(controls: Any, hook: str | None = None) -> Any:
    """The provider's filter, if a rule excludes datasets of this hook or of the task."""
    found = getattr(controls, "dataset_filter", None)
    return found if found is not None and found.get_patterns(hook) else None
