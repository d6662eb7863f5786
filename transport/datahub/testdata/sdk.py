"""Answers a JSON request on standard input with DataHub's own code."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as classes


def urns(cases):
    from datahub.sql_parsing.schema_resolver import SchemaResolver
    from datahub.sql_parsing.sqlglot_lineage import sqlglot_lineage
    from datahub_airflow_plugin._airflow_asset_adapter import translate_airflow_asset_to_urn
    from datahub_airflow_plugin._datahub_ol_adapter import translate_ol_to_datahub_urn

    def one(case):
        kind, first, second = case
        if kind == "asset":
            return translate_airflow_asset_to_urn(SimpleNamespace(uri=first), env="prod") or ""
        if kind == "sql":
            return sqlglot_lineage(f"SELECT 1 FROM {second}", SchemaResolver(platform=first)).in_tables[0]
        return translate_ol_to_datahub_urn(SimpleNamespace(namespace=first, name=second), "prod", kind == "dataset")

    return [one(case) for case in cases]


def load(path):
    """Reads a file as `datahub ingest` does, and fails on whatever is invalid or lost."""
    from datahub.ingestion.source.file import read_metadata_file
    from datahub.metadata.urns import Urn
    from datahub.specific.datajob import DataJobPatchBuilder

    with open(path) as file:
        written = json.load(file)
    proposals = list(read_metadata_file(Path(path)))
    for raw, proposal in zip(written, proposals, strict=True):
        assert proposal.validate(), raw
        assert Urn.from_string(proposal.entityUrn).entity_type == proposal.entityType, raw
        if proposal.changeType == "PATCH":
            patch, builder = json.loads(proposal.aspect.value), DataJobPatchBuilder(proposal.entityUrn)
            for operation in patch["patch"]:
                if operation["op"] == "add":  # A removal follows the addition of the same member.
                    value = operation["value"]
                match proposal.aspectName, operation["op"]:
                    case "ownership", "add":
                        builder.add_owner(classes.OwnerClass.from_obj(value))
                    case "ownership", "remove":
                        builder.remove_owner(value["owner"], value["type"], "", "")
                    case "globalTags", "add":
                        builder.add_tag(classes.TagAssociationClass.from_obj(value))
                    case "globalTags", "remove":
                        builder.remove_tag(value["tag"], "")
            assert json.loads(builder.build()[0].aspect.value) == patch, raw
        else:
            assert isinstance(proposal, MetadataChangeProposalWrapper), raw
            assert proposal.to_obj(simplified_structure=True)["aspect"] == raw["aspect"], raw
    return proposals


def rest(path, url, mode):
    from datahub.emitter.rest_emitter import DataHubRestEmitter, EmitMode
    from datahub.ingestion.graph.config import ClientMode

    emitter = DataHubRestEmitter(
        url, "token-s3cret", client_mode=ClientMode.INGESTION, default_emit_mode=EmitMode[mode]
    )
    emitter.emit_mcps(load(path))


def kafka(path, settings):
    from datahub.emitter.kafka_emitter import DatahubKafkaEmitter
    from datahub.ingestion.sink.datahub_kafka import KafkaSinkConfig

    emitter = DatahubKafkaEmitter(KafkaSinkConfig.model_validate(settings))
    for proposal in load(path):
        emitter.emit(proposal)
    emitter.flush()


def canonical(schemas):
    from fastavro.schema import to_parsing_canonical_form

    return [to_parsing_canonical_form(json.loads(schema)) for schema in schemas]


def schemas(url, urns):
    from datahub.emitter.rest_emitter import DataHubRestEmitter

    found = DataHubRestEmitter(url).to_graph().get_entities("dataset", urns, ["schemaMetadata"])
    return [field.fieldPath for aspects in found.values() for field in aspects["schemaMetadata"][0].fields]


def search(url):
    from datahub.emitter.rest_emitter import DataHubRestEmitter

    graph = DataHubRestEmitter(url).to_graph()
    return list(graph.get_urns_by_filter(platform="airflow", entity_types=["dataFlow", "dataJob"]))


def count(path):
    return len(load(path))


if __name__ == "__main__":
    name, *arguments = json.load(sys.stdin)
    json.dump(globals()[name](*arguments), sys.stdout)
