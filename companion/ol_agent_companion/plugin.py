"""What Airflow loads through the package's entry point."""

from airflow.providers.common.compat.sdk import AirflowPlugin, HookLineageReader

from . import provider, settings
from .errors import harmless
from .listener import Listener, allow_end_from_trigger


class CompanionPlugin(AirflowPlugin):
    name = "OlAgentCompanion"

    listeners: list[Listener] = []
    hook_lineage_readers: list[type] = []


with harmless("start"):
    allow_end_from_trigger()
    # Also when recording is off: records from before are still in the database.
    CompanionPlugin.listeners = [Listener()]
    if settings.records():
        # Hooks collect nothing unless a plugin has a reader.
        CompanionPlugin.hook_lineage_readers = [HookLineageReader]
        provider.preload()
    if settings.replaces_provider():
        provider.supply_macros()
