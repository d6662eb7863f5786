"""Stand-ins for the services that operators ask. They answer no more than the operator's own arguments say."""

import contextlib
import re
from types import SimpleNamespace
from unittest import mock

import boto3
import moto
from google.cloud.bigquery import Table, TableReference

PROVIDERS = "airflow.providers."


class BigQueryClient:
    def __init__(self, project, jobs):
        self.project, self.jobs = project, jobs

    def get_table(self, table, **_):
        if isinstance(table, str):
            table = TableReference.from_string(table.replace(":", "."), self.project)
        return Table(table)

    def create_table(self, table, **_):
        return table

    update_table = create_table

    def delete_table(self, **_):
        pass

    def list_tables(self, **_):
        return []

    def get_job(self, job_id, **_):
        return SimpleNamespace(_properties=self.jobs[job_id])


def finished_job(configuration):
    kind = next(iter(configuration))
    # BigQuery reports the tables of a query. Here they are those in backquotes.
    read = re.findall(r"`([\w-]+)\.(\w+)\.(\w+)`", configuration[kind].get("query", ""))
    tables = [dict(zip(("projectId", "datasetId", "tableId"), table, strict=True)) for table in read]
    return {
        "jobReference": {"jobId": "job"},
        "status": {"state": "DONE"},
        "configuration": {**configuration, "jobType": kind.upper()},
        "statistics": {"query": {"referencedTables": tables}},
    }


@contextlib.contextmanager
def services(operator):
    """Yield the set that collects the names of the services that were asked."""
    asked = set()
    jobs = {"job": finished_job(operator.configuration)} if getattr(operator, "configuration", None) else {}

    with contextlib.ExitStack() as stack:

        def answer(service, target, reply):
            def stand_in(*args, **kwargs):
                asked.add(service)
                return reply(*args, **kwargs)

            stack.enter_context(mock.patch(PROVIDERS + target, stand_in))

        def insert_job(_, configuration, **__):
            job = finished_job(configuration)
            return mock.MagicMock(error_result=None, job_id="job", to_api_repr=lambda: job)

        def unreachable(*_, **__):
            raise OSError("no warehouse")

        stack.enter_context(moto.mock_aws())
        s3 = boto3.client("s3", region_name="us-east-1")
        s3.create_bucket(Bucket="lake")
        for key in ("in/a.csv", "in/b.csv"):
            s3.put_object(Bucket="lake", Key=key, Body=b"")

        bigquery = "google.cloud.hooks.bigquery.BigQueryHook."
        answer("BigQuery", bigquery + "get_client", lambda hook, *_, **__: BigQueryClient(hook.project_id, jobs))
        answer("BigQuery", bigquery + "insert_job", insert_job)
        stack.enter_context(
            mock.patch(
                PROVIDERS + "google.common.hooks.base_google.get_credentials_and_project_id",
                lambda **_: (mock.MagicMock(), None),
            )
        )
        answer("GCS", "google.cloud.hooks.gcs.GCSHook.get_conn", lambda *_: mock.MagicMock())
        answer("GCS", "google.cloud.hooks.gcs.GCSHook.list", lambda *_, **__: [])
        answer("GCS", "google.cloud.hooks.gcs.GCSHook.exists", lambda *_, **__: False)
        table = {"TableMetadata": {"Parameters": {"location": "s3://lake/t"}, "Columns": []}}
        athena = SimpleNamespace(get_table_metadata=lambda **_: table)
        answer("Athena", "amazon.aws.hooks.athena.AthenaHook.get_conn", lambda _: athena)
        no_columns = {"schema": SimpleNamespace(fields=[])}
        answer("Redshift", "amazon.aws.utils.openlineage.get_facets_from_redshift_table", lambda *_: dict(no_columns))
        answer("Redshift", "amazon.aws.hooks.redshift_data.RedshiftDataHook.execute_query", lambda *_, **__: None)
        for hook in ("ftp.hooks.ftp.FTPHook", "ftp.hooks.ftp.FTPSHook"):
            answer("FTP", hook + ".get_conn", lambda _: SimpleNamespace(host="ftp.example.com", port=21))
        for hook, schema in {
            "postgres.hooks.postgres.PostgresHook": "public",
            "amazon.aws.hooks.redshift_sql.RedshiftSQLHook": "public",
            "microsoft.mssql.hooks.mssql.MsSqlHook": "dbo",
            "oracle.hooks.oracle.OracleHook": "SCOTT",
            "snowflake.hooks.snowflake.SnowflakeHook": None,
            "databricks.hooks.databricks_sql.DatabricksSqlHook": None,
            "trino.hooks.trino.TrinoHook": None,
            "mysql.hooks.mysql.MySqlHook": None,
            "jdbc.hooks.jdbc.JdbcHook": None,
            "amazon.aws.hooks.athena_sql.AthenaSQLHook": None,
            "google.cloud.hooks.spanner.SpannerHook": None,
            "google.cloud.hooks.bigquery.BigQueryHook": None,
        }.items():
            # The provider then names tables from the SQL alone.
            stack.enter_context(mock.patch(f"{PROVIDERS}{hook}.get_conn", unreachable))
            stack.enter_context(mock.patch(f"{PROVIDERS}{hook}.get_sqlalchemy_engine", unreachable))
            answer("warehouse", hook + ".get_first", lambda *_, schema=schema: (schema,))
            answer("warehouse", hook + ".run", lambda *_, **__: None)
        yield asked
