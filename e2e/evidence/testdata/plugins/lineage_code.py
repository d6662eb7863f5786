import attrs
from airflow.providers.openlineage.extractors import BaseExtractor, OperatorLineage
from openlineage.client.event_v2 import Dataset
from openlineage.client.facet_v2 import RunFacet


class VendorExtractor(BaseExtractor):
    @classmethod
    def get_operator_classnames(cls):
        return ["VendorOperator"]

    def _execute_extraction(self):
        if self.operator.report == "broken":
            raise KeyError("no such report")
        return OperatorLineage(outputs=[Dataset(namespace="vendor://cloud", name=self.operator.report)])


@attrs.define
class OwnershipFacet(RunFacet):
    team: str
    state: str
    api_token: str


def ownership(task_instance, state):
    return {"ownership": OwnershipFacet(team="finance", state=state.value, api_token="hush-facet")}
