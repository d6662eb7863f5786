"""The operators that record.py builds.

The agent must name the datasets that an operator names itself, unless its case says otherwise. Those expectations
are model-labelled, from the operator's source.
"""

import dataclasses

from airflow.providers.common.compat.lineage.entities import Column, File, Table, User
from airflow.providers.databricks.assets.databricks import UnityTableIdentity
from airflow.sdk import Asset, ObjectStoragePath
from google.cloud import bigquery
from openlineage.client.event_v2 import Dataset


def connection(conn_type, host=None, schema=None, port=None, login="etl", **extra):
    fields = {"conn_type": conn_type, "host": host, "schema": schema, "port": port, "login": login, "extra": extra}
    return {"password": "c2VjcmV0", **{name: value for name, value in fields.items() if value}}


REDSHIFT_HOST = "main.abc123.eu-west-1.redshift.amazonaws.com"
CONNECTIONS = {
    "aws_default": connection("aws", region_name="eu-west-1"),
    "google_cloud_default": connection("google_cloud_platform", project="proj"),
    "athena": connection("athena", schema="web", region_name="eu-west-1"),
    "bigquery": connection("gcpbigquery", project="proj"),
    "clickhouse": connection("clickhouse", "ch.example.com", "shop"),
    "cloudsql": connection(
        "gcpcloudsqldb", "10.1.2.3", "shop", 5432, database_type="postgres", project_id="p", location="l", instance="i"
    ),
    "databricks_default": connection("databricks", "https://dbc-1.cloud.databricks.com/", http_path="/sql/1"),
    "duckdb": connection("duckdb", "/data/shop.duckdb"),
    "exasol_default": connection("exasol", "exa.example.com", "shop", 8563),
    "ftp_default": connection("ftp", "ftp.example.com"),
    "hive_cli_default": connection("hive_cli", "hive.example.com", "shop", 10000),
    "hiveserver2_default": connection("hiveserver2", "hive.example.com", "shop"),
    "jdbc": connection("jdbc", "jdbc:postgresql://pg.example.com:5433/shop", "shop"),
    "mssql_default": connection("mssql", "ms.example.com", "shop"),
    "mysql_default": connection("mysql", "my.example.com", "shop"),
    "oracle_default": connection("oracle", "ora.example.com", login="scott", service_name="ORCL"),
    "postgres_default": connection("postgres", "PG.example.com", "shop"),
    "postgres_redshift": connection("postgres", "dwh.example.com", "dev", redshift=True),
    "redshift_default": connection("redshift", REDSHIFT_HOST, "dev"),
    "redshift_iam": connection("redshift", "dwh.example.com", "dev", 5440, iam=True, cluster_identifier="main"),
    "sftp_default": connection("sftp", "files.example.com", port=2222),
    "snowflake_default": connection("snowflake", schema="core", account="acme-prod", database="shop"),
    "snowflake_locator": connection("snowflake", schema="core", account="XY123", database="shop"),
    "snowflake_region": connection("snowflake", schema="core", account="xy123", region="eu-west-1", database="shop"),
    "snowflake_cloud": connection("snowflake", schema="core", account="xy1-azure-west_europe", database="shop"),
    "spanner": connection("gcpspanner", project_id="proj", instance_id="main", database_id="shop"),
    "sqlite": connection("sqlite", "/data/shop.db"),
    "teradata_default": connection("teradata", "td.example.com", "shop"),
    "trino_default": connection("trino", "trino.example.com", "web", catalog="iceberg"),
    "wasb_default": connection("wasb", login="acmestore"),
    "ydb_default": connection("ydb", "grpc://ydb.example.com", port=2135, database="/local"),
}

PG, MY, MS = "postgres://pg.example.com:5432", "mysql://my.example.com:3306", "mssql://ms.example.com:1433"
ORA, TRINO, HIVE = "oracle://ora.example.com:1521", "trino://trino.example.com:8080", "hive://hive.example.com:10000"
DBX, SFTP, FTP = "databricks://dbc-1.cloud.databricks.com", "file://files.example.com:2222", "file://ftp.example.com:21"
TD, BLOB = "teradata://td.example.com:1025", "wasbs://box@acmestore"


@dataclasses.dataclass
class Case:
    id: str
    operator: str
    arguments: dict
    # The operator is executed, and given this state, before it is asked.
    execute: bool = False
    state: dict = dataclasses.field(default_factory=dict)
    # The argument over which the task is mapped.
    mapped: str = ""
    runs: bool = True
    differs: dict = dataclasses.field(default_factory=dict)

    def executed(self):
        self.execute = True
        return self

    def after(self, **state):
        self.state = state
        return self

    def over(self, argument):
        self.mapped = argument
        return self

    def ours(self, why, inputs=(), outputs=(), problem=""):
        self.differs = {"why": why, "want": {"inputs": sorted(inputs), "outputs": sorted(outputs)}, "problem": problem}
        return self

    def beyond(self, inputs=(), outputs=()):
        return self.ours("the provider names nothing", inputs, outputs)

    def unasked(self):
        self.runs = False
        return self

    def lacking(self, argument):
        return self.unasked().ours(f"Airflow does not store `{argument}`", problem="not_stored")


CASES = []


def case(operator, variant="", /, **arguments):
    suffix = "" if operator.endswith(("Sensor", "Transfer")) and operator != "FileTransfer" else "Operator"
    CASES.append(Case(".".join(filter(None, (operator, variant))), operator + suffix, arguments))
    return CASES[-1]


COPY = "INSERT INTO mart.totals SELECT * FROM orders"
QUALIFIED = "INSERT INTO mart.totals SELECT * FROM raw.orders"
COUNT = "SELECT count(*) FROM raw.orders"
NONE_PART = "the provider writes None for the default schema"

# SQL on every database.
for conn_id in (
    *("postgres_default", "postgres_redshift", "redshift_default", "redshift_iam", "mssql_default", "athena"),
    *("snowflake_default", "snowflake_locator", "snowflake_region", "snowflake_cloud"),
):
    case("SQLExecuteQuery", conn_id, conn_id=conn_id, sql=COPY)
for conn_id in ("mysql_default", "trino_default", "bigquery", "jdbc", "spanner"):
    case("SQLExecuteQuery", conn_id, conn_id=conn_id, sql=QUALIFIED)
case("SQLExecuteQuery", "oracle", conn_id="oracle_default", sql=COPY.upper())
case(
    "SQLExecuteQuery", "list", conn_id="postgres_default", sql=["DELETE FROM a -- all", "INSERT INTO b SELECT * FROM c"]
)
case("SQLExecuteQuery", "database", conn_id="postgres_default", sql=COPY, database="other")
case("SQLExecuteQuery", "mssql_database", conn_id="mssql_default", sql=COPY, database="other")
case("SQLExecuteQuery", "hook_params", conn_id="postgres_default", sql=COPY, hook_params={"database": "other"})
case("SQLExecuteQuery", "mssql_params", conn_id="mssql_default", sql=COPY, hook_params={"schema": "other"})
case("SQLExecuteQuery", "snowflake_params", conn_id="snowflake_default", sql=COPY, hook_params={"schema": "raw"})
case("SQLExecuteQuery", "mapped", conn_id="postgres_default", sql=COPY).over("sql")
case("SQLExecuteQuery", "mysql_bare", conn_id="mysql_default", sql=COPY).ours(
    NONE_PART, [f"{MY} shop.orders"], [f"{MY} mart.totals"]
)
case("SQLExecuteQuery", "trino_bare", conn_id="trino_default", sql=COPY).ours(
    NONE_PART, [f"{TRINO} iceberg.web.orders"], [f"{TRINO} iceberg.mart.totals"]
)
for conn_id, namespace, orders, totals in (
    ("sqlite", "sqlite:///data/shop.db", "main.orders", "mart.totals"),
    ("clickhouse", "clickhouse://ch.example.com:8123", "shop.orders", "mart.totals"),
    ("hiveserver2_default", HIVE, "shop.orders", "mart.totals"),
):
    case("SQLExecuteQuery", conn_id, conn_id=conn_id, sql=COPY).beyond(
        [f"{namespace} {orders}"], [f"{namespace} {totals}"]
    )
case("DuckDBExecuteQuery", conn_id="duckdb", sql=COPY).beyond(
    ["duckdb:///data/shop.duckdb shop.main.orders"], ["duckdb:///data/shop.duckdb shop.mart.totals"]
)
case("Teradata", sql=COPY).beyond([f"{TD} shop.orders"], [f"{TD} mart.totals"])
case("Bteq", sql=COPY).beyond([f"{TD} shop.orders"], [f"{TD} mart.totals"])
case("Hive", hql=COPY, schema="raw").beyond([f"{HIVE} raw.orders"], [f"{HIVE} mart.totals"])
case("Exasol", sql=COPY).ours("OpenLineage has no naming for it", problem="sql_tables")
case("YDBExecuteQuery", sql=COPY).unasked().ours("OpenLineage has no naming for it", problem="sql_tables")
case("PgVectorIngest", conn_id="postgres_default", sql=COPY)
case("CloudSQLExecuteQuery", gcp_cloudsql_conn_id="cloudsql", sql=COPY).unasked().ours(
    "the operator needs Cloud SQL's proxy",
    *([f"postgres://10.1.2.3:5432 shop.{name}"] for name in ("public.orders", "mart.totals")),
)
case("SpannerQueryDatabaseInstance", gcp_conn_id="spanner", instance_id="main", database_id="shop", query=QUALIFIED)

# The rest of common-sql.
on_postgres = {"conn_id": "postgres_default"}
columns, checks = {"id": {"null_check": {"equal_to": 0}}}, {"rows": {"check_statement": "COUNT(*) > 0"}}
interval = {"table": "raw.orders", "metrics_thresholds": {"COUNT(*)": 1.5}}
ORDERS = [f"{PG} shop.raw.orders"]
case("SQLCheck", sql=COUNT, **on_postgres)
case("SQLValueCheck", sql=COUNT, pass_value=1, **on_postgres)
case("SQLThresholdCheck", sql=COUNT, min_threshold=1, max_threshold=2, **on_postgres)
case("SQLIntervalCheck", **interval, **on_postgres)
case("SQLColumnCheck", table="raw.orders", column_mapping=columns, **on_postgres)
case("SQLTableCheck", table="raw.orders", checks=checks, **on_postgres)
case("BranchSQL", sql=COUNT, follow_task_ids_if_true="a", follow_task_ids_if_false="b", **on_postgres)
case("SqlSensor", sql=COUNT, **on_postgres).beyond(ORDERS)
case("SQLInsertRows", table_name="orders", schema="raw", preoperator="TRUNCATE old", **on_postgres).beyond(
    outputs=[*ORDERS, f"{PG} shop.public.old"]
)
case("SQLBulkLoad", table="raw.orders", tmp_file="/tmp/o.tsv", **on_postgres).beyond(["file /tmp/o.tsv"], ORDERS)
case(
    "GenericTransfer",
    sql=COUNT,
    source_conn_id="postgres_default",
    destination_conn_id="mysql_default",
    destination_table="n",
).beyond(ORDERS, [f"{MY} shop.n"])
case("SQLToGoogleSheets", sql=COUNT, sql_conn_id="postgres_default", spreadsheet_id="sheet")
case("TrinoToMySql", sql=COUNT, mysql_table="n").beyond([f"{TRINO} iceberg.raw.orders"], [f"{MY} shop.n"])
case("HiveToMySql", sql=COUNT, mysql_table="n").beyond([f"{HIVE} raw.orders"], [f"{MY} shop.n"])
case("MsSqlToHive", sql=COUNT, hive_table="mart.n").beyond([f"{MS} shop.raw.orders"], [f"{HIVE} mart.n"])
case("MySqlToHive", sql=COUNT, hive_table="mart.n").beyond([f"{MY} raw.orders"], [f"{HIVE} mart.n"])

# Snowflake and Databricks.
case("SnowflakeSqlApi", sql=COPY, database="other", schema="raw")
case("SnowflakeCheck", sql=COUNT, database="other")
case("SnowflakeValueCheck", sql=COUNT, pass_value=1)
case("SnowflakeIntervalCheck", **interval)
case("SnowflakeNotebook", notebook="shop.core.nb").ours(
    "only Snowflake knows what a notebook does", problem="sql_tables"
)
stage = {"table": "orders", "stage": "s", "file_format": "csv"}
case("CopyFromExternalStageToSnowflake", **stage).lacking("table")
case("CopyFromExternalStageToSnowflake", "mapped", schema="raw", **stage).over("table").unasked().ours(
    "only Snowflake knows the files", outputs=["snowflake://acme-prod SHOP.RAW.ORDERS"]
)
case("DatabricksSql", sql=COPY, catalog="main", schema="raw")
case("DatabricksSql", "bare", sql=COPY)
case("DatabricksSqlSensor", sql=COUNT, catalog="main").beyond([f"{DBX} main.raw.orders"])
case("DatabricksSQLStatements", statement=COPY, warehouse_id="w").lacking("statement")
case("DatabricksSQLStatements", "mapped", statement=COPY, warehouse_id="w", catalog="main").over("statement")
load = {"file_location": "s3a://lake/in/", "file_format": "CSV"}
case("DatabricksCopyInto", table_name="main.raw.orders", **load).executed()
case("DatabricksCopyInto", "bare", table_name="orders", catalog="main", **load).executed().ours(
    "Airflow does not store catalog", ["s3a://lake in"], problem="not_stored"
)
unity_table = UnityTableIdentity(host="dbc-1.cloud.databricks.com", catalog="main", schema="raw", table="orders")
case("DatabricksCopyIntoAsset", table_name="main.raw.orders", unity_table=unity_table, **load).executed()
case("DbtCloudRunJob", job_id=1).ours("only dbt Cloud knows the models")

# Amazon.
stored = {"s3_bucket": "lake", "s3_key": "in/a.csv"}
A_CSV = ["s3://lake in/a.csv"]
case("Athena", query=COPY, database="web", output_location="s3://lake/results/")
case("Athena", "region", query=COUNT, database="web", region_name="us-east-2", catalog="other")
case(
    "S3CopyObject", source_bucket_key="s3://lake/in/a.csv", dest_bucket_key="out/a.csv", dest_bucket_name="lake"
).executed()
case(
    "S3CopyObject",
    "https",
    source_bucket_key="https://lake.s3.eu-west-1.amazonaws.com/a b",
    dest_bucket_key="s3a://x/%41#1",
)
case("S3CopyPrefix", source_bucket_prefix="s3://lake/in/", dest_bucket_prefix="s3://lake/out/").executed()
case("S3CreateObject", data="x", replace=True, **stored).executed()
case("S3ReadObject", s3_key="s3://lake/in/a.csv").executed()
case("S3DeleteObjects", bucket="lake", keys=["in/a.csv", "in/b.csv"]).executed()
case("S3DeleteObjects", "one", bucket="lake", keys="in/a.csv").executed()
case("S3DeleteObjects", "prefix", bucket="lake", prefix="in/").executed().ours(
    "only S3 has the keys", problem="not_stored"
)
case("S3FileTransform", source_s3_key="s3://lake/in/a.csv", dest_s3_key="s3://lake/out/a.csv", transform_script="cp")
case("GCSToS3", gcs_bucket="src", prefix="in/", dest_s3_key="s3://lake/out/")
case("GCSToS3", "buckets", gcs_bucket="src", dest_s3_key="s3://lake")
case("S3ToRedshift", schema="raw", table="orders", method="REPLACE", **stored)
data_api = {"redshift_conn_id": "aws_default", "redshift_data_api_kwargs": {"database": "dev", "workgroup_name": "wg"}}
case("S3ToRedshift", "data_api", schema="raw", table="orders", **stored, **data_api)
case("RedshiftToS3", s3_bucket="lake", s3_key="out", schema="raw", table="orders").executed()
case(
    "RedshiftToS3", "query", s3_bucket="lake", s3_key="out/", schema="raw", select_query="SELECT a FROM orders"
).executed()
case("RedshiftData", sql=COUNT, database="dev", cluster_identifier="main").beyond(
    ["redshift://main.eu-west-1:5439 dev.raw.orders"]
)
case("LocalFilesystemToS3", filename="/tmp/a.csv", dest_key="s3://lake/in/a.csv").beyond(["file /tmp/a.csv"], A_CSV)
case("HttpToS3", endpoint="a", **stored).beyond(outputs=A_CSV)
case("SFTPToS3", sftp_conn_id="sftp_default", sftp_path="/a.csv", **stored).beyond([f"{SFTP} /a.csv"], A_CSV)
case("S3ToSFTP", sftp_conn_id="sftp_default", sftp_path="/a.csv", **stored).beyond(A_CSV, [f"{SFTP} /a.csv"])
case("FTPToS3", ftp_path="/a.csv", **stored).beyond([f"{FTP} /a.csv"], A_CSV)
case("S3ToFTP", ftp_path="/a.csv", **stored).beyond(A_CSV, [f"{FTP} /a.csv"])
case("SqlToS3", query=COUNT, sql_conn_id="postgres_default", **stored).beyond(ORDERS, A_CSV)
case("S3ToSql", schema="raw", table="orders", sql_conn_id="postgres_default", parser=list, **stored).beyond(
    A_CSV, ORDERS
)
case("S3ToMySql", s3_source_key="s3://lake/in/a.csv", mysql_table="n").beyond(A_CSV, [f"{MY} shop.n"])
source = {"DataSource": {"S3DataSource": {"S3Uri": "s3://lake/in/"}}}
job = {
    "ProcessingInputs": [{"S3Input": {"S3Uri": "s3://lake/in/"}}],
    "ProcessingOutputConfig": {"Outputs": [{"S3Output": {"S3Uri": "s3://lake/out"}}]},
}
case("SageMakerProcessing", config=job).after(serialized_job=job)
job = {"TransformInput": source, "TransformOutput": {"S3OutputPath": "s3://lake/out"}}
case("SageMakerTransform", config={"Transform": job}).after(serialized_transform=job, serialized_model={})
job = {"TrainingJobName": "fit", "InputDataConfig": [source], "OutputDataConfig": {"S3OutputPath": "s3://lake/models/"}}
model = {"ModelArtifacts": {"S3ModelArtifacts": "s3://lake/models/fit/output/model.tar.gz"}}
case("SageMakerTraining", config=job).after(serialized_training_data=job | model)

# BigQuery.
orders, totals = ({"projectId": "proj", "datasetId": "raw", "tableId": name} for name in ("orders", "totals"))
for kind, job in {
    "query": {"query": "SELECT id FROM `proj.raw.orders`", "destinationTable": totals, "useLegacySql": False},
    "load": {"sourceUris": ["gs://src/in/*.csv", "gs://src/one.csv"], "destinationTable": totals},
    "copy": {"sourceTables": [orders], "destinationTable": totals},
    "extract": {"sourceTable": orders, "destinationUri": "gs://dst/out/part-*.csv"},
}.items():
    case("BigQueryInsertJob", kind, configuration={kind: job}).after(job_id="job")
standard = {"use_legacy_sql": False}
case("BigQueryCheck", sql=COUNT, **standard)
case("BigQueryValueCheck", sql=COUNT, pass_value=1, **standard)
case("BigQueryIntervalCheck", **interval, **standard)
case("BigQueryColumnCheck", table="raw.orders", column_mapping=columns, **standard)
case("BigQueryTableCheck", table="raw.orders", checks=checks, **standard)
named, resource = {"dataset_id": "raw", "table_id": "orders"}, {"tableReference": orders}
case(
    "BigQueryCreateTable", table_resource={"schema": {"fields": [{"name": "id", "type": "INTEGER"}]}}, **named
).executed()
case("BigQueryUpdateTable", table_resource={"description": "d"}, project_id="other", **named).executed()
case("BigQueryUpsertTable", dataset_id="raw", table_resource=resource).after(_table=resource)
case("BigQueryUpdateTableSchema", schema_fields_updates=[], **named).after(
    _table=bigquery.Table("proj.raw.orders").to_api_repr()
)
case("BigQueryDeleteTable", deletion_dataset_table="raw.orders").executed()
case(
    "BigQueryToBigQuery",
    source_project_dataset_tables=["raw.a", "other:raw.b"],
    destination_project_dataset_table="p.m.t",
).executed()
case(
    "BigQueryToGCS",
    source_project_dataset_table="raw.orders",
    destination_cloud_storage_uris=["gs://dst/a/p*.csv", "gs://dst/b.csv"],
)
case(
    "GCSToBigQuery",
    bucket="src",
    source_objects=["in/*.csv", "one.csv"],
    destination_project_dataset_table="raw.orders",
).after(job_id="job")
exported = {"dataset_table": "raw.orders", "target_table_name": "orders", "database": "shop"}
case("BigQueryToPostgres", **exported)
case("BigQueryToMySql", **exported)
case(
    "BigQueryToMsSql", source_project_dataset_table="proj.raw.orders", target_table_name="mart.orders", database="shop"
)
case("BigQueryDataTransferServiceStartTransferRuns", transfer_config_id="c").lacking("the transfer")

# Cloud Storage and the rest of Google's.
case(
    "GCSToGCS", source_bucket="src", source_object="in/*.csv", destination_bucket="dst", destination_object="out/"
).executed()
case("GCSToGCS", "list", source_bucket="src", source_objects=["a/b.csv", "a/c/pre", "top", "x/y./"]).executed()
case("GCSDeleteObjects", bucket_name="src", objects=["a/b", "c.csv"])
case("GCSDeleteObjects", "prefix", bucket_name="src", prefix=["a/b", "c/"])
case("GCSFileTransform", source_bucket="src", source_object="a.csv", destination_object="b.csv", transform_script="cp")
span = {"source_bucket": "src", "source_prefix": "in/%Y", "destination_bucket": "dst", "destination_prefix": "out/"}
conns = {"source_gcp_conn_id": "google_cloud_default", "destination_gcp_conn_id": "google_cloud_default"}
case("GCSTimeSpanFileTransform", transform_script="cp", **span, **conns).after(
    _source_prefix_interp="in/2026", _destination_prefix_interp="out/"
)
case("GCSToLocalFilesystem", bucket="src", object_name="a.csv", filename="/tmp/a.csv")
case("LocalFilesystemToGCS", src="/tmp/in/*.csv", dst="in/", bucket="dst")
case("LocalFilesystemToGCS", "list", src=["/tmp/a", "/tmp/b.csv"], dst="in/a", bucket="dst")
sftp = {"sftp_conn_id": "sftp_default"}
case("GCSToSFTP", source_bucket="src", source_object="in/a.csv", destination_path="/up", **sftp)
case(
    "GCSToSFTP",
    "flat",
    source_bucket="src",
    source_object="in/a.csv",
    destination_path="/up/",
    keep_directory_structure=False,
    **sftp,
).over("source_object")
case("SFTPToGCS", source_path="/down/*.csv", destination_bucket="gs://dst/", destination_path="in/", **sftp)
case("SFTPToGCS", "file", source_path="/down/a.csv", destination_bucket="dst", **sftp)
case("S3ToGCS", bucket="lake", prefix="in/", dest_gcs="gs://dst/copy/")
case("CloudDataTransferServiceS3ToGCS", s3_bucket="lake", s3_path="in", gcs_bucket="dst", gcs_path="out/")
for database in ("MSSQL", "MySQL", "Oracle", "Postgres", "Trino"):
    query = COUNT.upper() if database == "Oracle" else COUNT
    case(f"{database}ToGCS", sql=query, bucket="dst", filename="out/part-{}.json")
case("PubSubPublishMessage", topic="orders", messages=[])
case("PubSubPull", project_id="other", subscription="etl")
case("PubSubCreateSubscription", topic="orders", subscription="etl", subscription_project_id="other").after(
    _resolved_subscription_name="etl"
)
case("CloudDataFusionStartPipeline", pipeline_name="p", instance_name="i", location="l").lacking("location")

# Azure and files.
case(
    "AzureBlobStorageToGCS",
    container_name="box",
    blob_name="a.csv",
    bucket_name="dst",
    object_name="b.csv",
    filename="f",
    gzip=False,
)
case("GCSToAzureBlobStorage", gcs_bucket="src", prefix="in/", container_name="box", blob_prefix="out/")
case("AzureBlobStorageToS3", container_name="box", prefix="in/", dest_s3_key="s3://lake/in/a.csv").beyond(
    [f"{BLOB} in/"], A_CSV
)
case("S3ToAzureBlobStorage", container_name="box", blob_name="a.csv", **stored).beyond(A_CSV, [f"{BLOB} a.csv"])
case("LocalFilesystemToWasb", file_path="/tmp/a", container_name="box", blob_name="a").beyond(
    ["file /tmp/a"], [f"{BLOB} a"]
)
case("FileTransfer", src="s3://lake/in/a.csv", dst="file:///tmp/a.csv")
case("FileTransfer", "paths", src=ObjectStoragePath("s3://lake/in/a.csv", conn_id="aws_default"), dst="gs://dst/a.csv")
paths = {"local_filepath": "/tmp/a.csv", "remote_filepath": "/up/a.csv"}
for operator, server in {
    "SFTP": {"ssh_conn_id": "sftp_default"},
    "FTPFileTransmit": {},
    "FTPSFileTransmit": {},
}.items():
    case(operator, **paths, **server).lacking("operation")
    for operation in ("get", "put"):
        case(operator, operation, operation=operation, **paths, **server).over("local_filepath")

# Inlets and outlets.
owner = User(email="data@example.com", first_name="Data")
table = Table(cluster="c", database="d", name="t", columns=[Column(name="id", data_type="int")], owners=[owner])
files = [File(url) for url in ("s3://lake/a", "gcs://src/a/", "hdfs://node:8020/a", "file:///tmp/a", "http://host/a?b")]
assets = [
    *(
        "s3://lake/in/",
        "s3://lake",
        "gs://src/a.csv",
        "file:///tmp/a",
        "file://host/tmp/a",
        "file://a.txt",
        "just_a_name",
    ),
    *("bigquery://proj/raw/orders", "postgresql://pg/shop/raw/orders", "mariadb://my:3307/shop/orders", "hive://h/d/t"),
    *("mssql://ms/instance/shop/dbo/orders", "oracle://ora/ORCL/HR/T", "redshift://main.eu-west-1/dev/raw/orders"),
    *("snowflake://acme-prod/SHOP/RAW/ORDERS", "teradata://td/d/t", "trino://t/c/s/t", "databricks://dbc/c/s/t"),
    *("ftp://host/a/b.csv", "sftp://host:2222/a/b.csv"),
]
case("Empty", inlets=[table, *files, Dataset(namespace="kafka://k:9092", name="orders")], outlets=[*map(Asset, assets)])
