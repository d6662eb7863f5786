"""Tasks whose lineage is not in Airflow's database. Each secret begins with "hush"."""

import json
import os
import time
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

from airflow.providers.common.compat.sdk import DAG, Asset, BaseOperator, task
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator

MANY_IDS = ", ".join(str(order_id) for order_id in range(10_000))


def lineage(inputs=(), outputs=()):
    from airflow.providers.common.compat.openlineage.facet import Dataset
    from airflow.providers.openlineage.extractors import OperatorLineage

    return OperatorLineage(inputs=[Dataset(*each) for each in inputs], outputs=[Dataset(*each) for each in outputs])


class S3ToWarehouseOperator(BaseOperator):
    def __init__(self, *, source_bucket, source_key, target_table, **kwargs):
        super().__init__(**kwargs)
        self.source_bucket = source_bucket
        self.source_key = source_key
        self.target_table = target_table

    def execute(self, context):
        return "2026"

    def get_openlineage_facets_on_complete(self, task_instance):
        year = task_instance.xcom_pull(task_ids=self.task_id)
        return lineage(
            [(f"s3://{self.source_bucket}", f"{year}/{self.source_key}")],
            [("postgres://warehouse:5432", self.target_table)],
        )


class VendorOperator(BaseOperator):
    # With any other listener, this makes the DAG an import error.
    end_from_trigger = True

    def __init__(self, *, report, **kwargs):
        super().__init__(**kwargs)
        self.report = report

    def execute(self, context):
        pass


class UnrulyOperator(BaseOperator):
    """Its lineage code spoils the operator and ends its process, and later hangs."""

    spoilt = False

    def execute(self, context):
        assert not self.spoilt

    def get_openlineage_facets_on_start(self):
        self.spoilt = True
        os._exit(1)

    def get_openlineage_facets_on_complete(self, task_instance):
        time.sleep(600)


class JobHook(PostgresHook):
    """Reports its queries as Snowflake's hook does."""

    def get_openlineage_database_specific_lineage(self, task_instance):
        from airflow.providers.openlineage.conf import is_disabled
        from airflow.providers.openlineage.plugins.listener import get_openlineage_listener
        from openlineage.client.event_v2 import InputDataset, Job, Run, RunEvent, RunState

        assert not is_disabled()
        for state in (RunState.START, RunState.COMPLETE):
            event = RunEvent(
                eventType=state,
                eventTime="2026-01-01T00:00:00Z",
                run=Run("0197aaaa-0000-7000-8000-000000000001"),
                job=Job("example", "evidence.warehouse_jobs.job.1"),
                inputs=[InputDataset("vendor://cloud", "seen"), InputDataset("vendor://cloud", "private")],
            )
            get_openlineage_listener().adapter.emit(event)


class JobOperator(SQLExecuteQueryOperator):
    @classmethod
    def get_hook(cls, conn_id, hook_params=None):
        return JobHook(conn_id)


with DAG("evidence", schedule=None):
    SQLExecuteQueryOperator(
        task_id="long_sql",
        conn_id="postgres_default",
        sql=f"""INSERT INTO analytics.order_audit SELECT order_id, 'listed' FROM raw.orders
            WHERE order_id IN ({MANY_IDS}) AND customer_id IN (SELECT customer_id FROM raw.customers)""",
    )
    SQLExecuteQueryOperator(
        task_id="retried",
        conn_id="postgres_default",
        sql="SELECT %(name)s FROM {{ 'raw.missing' if ti.try_number == 1 else 'raw.refunds' }}",
        parameters={"name": "hush-bind"},
        retries=1,
        retry_delay=timedelta(seconds=1),
    )

    @task
    def through_hook():
        print("Running statement: DELETE FROM raw.printed, parameters: None")
        PostgresHook(postgres_conn_id="postgres_default").run(
            "INSERT INTO analytics.order_audit SELECT order_id, %s FROM raw.refunds", parameters=["hush-hook"]
        )

    @task
    def s3():
        from airflow.providers.amazon.aws.hooks.s3 import S3Hook
        from moto import mock_aws

        with mock_aws():
            hook = S3Hook(aws_conn_id=None, region_name="us-east-1")
            hook.create_bucket("exports")
            hook.load_string("1", "orders.csv", "exports")
            hook.copy_object("orders.csv", "copy.csv", "exports", "exports")

    @task(multiple_outputs=False)
    def by_hand(macros_gave, **context):
        from airflow.providers.common.compat.openlineage.utils import spark
        from airflow.providers.openlineage.api import emit_dataset_lineage, emit_query_lineage
        from openlineage.client.event_v2 import Dataset

        emit_dataset_lineage(outputs=[Dataset("vendor://cloud", "by_hand")], raise_on_error=True)
        emit_query_lineage(
            query_id="q1", query_source_namespace="postgres://other:5432", query_text="SELECT 1 FROM a.b.c"
        )
        properties = spark.inject_parent_job_information_into_spark_properties({"macro": macros_gave}, context)
        properties = spark.inject_transport_information_into_spark_properties(properties, context)
        Path(os.environ["AIRFLOW_HOME"], "injected.json").write_text(json.dumps(properties))

    @task
    def late_outlet(ti=None):
        ti.task.inlets = [Asset("s3://landing/found.csv")]

    through_hook()
    if find_spec("moto"):
        s3()
    by_hand("{{ macros.OpenLineageProviderPlugin.lineage_parent_id(task_instance) }}")
    late_outlet()
    S3ToWarehouseOperator(task_id="custom", source_bucket="landing", source_key="orders.csv", target_table="shop.raw.x")
    VendorOperator(task_id="vendor", report="monthly")
    VendorOperator(task_id="broken_vendor", report="broken", outlets=[Asset("s3://landing/unused.csv")])
    UnrulyOperator(task_id="unruly", outlets=[Asset("s3://landing/declared.csv")])
    JobOperator(task_id="warehouse_jobs", conn_id="postgres_default", sql="SELECT * FROM raw.orders")
    SQLExecuteQueryOperator(task_id="silenced", conn_id="postgres_default", sql="SELECT * FROM raw.orders")
    TriggerDagRunOperator(task_id="trigger", trigger_dag_id="evidence_child")

with DAG("evidence_child", schedule=None):
    pass
