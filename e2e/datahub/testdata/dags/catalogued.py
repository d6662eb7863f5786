"""What DataHub's plugin reads from a DAG, beyond what examples/dags/shop shows."""

from datetime import timedelta

import pendulum
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, AssetAlias, TaskGroup, task
from datahub_airflow_plugin.entities import Dataset, Urn

newest = AssetAlias("newest export")


@task(inlets=[AssetAlias("any source")], outlets=[newest])
def publish(outlet_events=None):
    """Sends an event through an alias."""
    outlet_events[newest].add(Asset("gs://exports/today.csv"))


def sql(task_id, text):
    return SQLExecuteQueryOperator(task_id=task_id, conn_id="postgres_default", sql=text)


with DAG(
    "catalogued",
    description="Tâches décrites",
    doc_md="# With a heading",
    schedule=None,
    start_date=pendulum.datetime(2026, 1, 1, tz="Europe/Paris"),
    is_paused_upon_creation=False,
    default_args={"owner": "data (core), urn:li:corpGroup:platform"},
    tags=["tier (1)", "a/b", "données"],
):
    entities = BashOperator(
        task_id="entities",
        bash_command="true",
        doc="Plain words",
        email=["team@example.invalid"],
        email_on_failure=False,
        email_on_retry=False,
        execution_timeout=timedelta(days=1, minutes=5),
        inlets=[
            Dataset("snowflake", "mydb.schema.tableA"),
            Dataset(platform="snowflake", name="mydb.schema.table(B)", env="dev", platform_instance="cloud"),
            Dataset("bigquery", "project._hidden.results"),
            Urn("urn:li:dataset:(urn:li:dataPlatform:kafka,clicks,PROD)"),
            Urn("urn:li:dataJob:(urn:li:dataFlow:(airflow,other_dag,PROD),other_task)"),
        ],
        outlets=[Dataset("s3", "scratch/it's, done")],
    )
    with TaskGroup("group") as group:
        BashOperator(
            task_id="assets",
            task_display_name="Shown name",
            bash_command="true",
            owner="someone else",
            trigger_rule="none_failed",
            wait_for_downstream=True,
            inlets=[Asset("s3://landing/in/"), Asset("plain name"), Asset("x-queue://Broker/Topic?a=b")],
            outlets=[Asset(name="named", uri="gcs://bucket/out.parquet"), Asset("postgres://db:5432/shop/raw/Orders")],
        )
    entities >> group >> publish() >> EmptyOperator(task_id="never_runs")
    entities >> BashOperator(task_id="fails", bash_command="false")
    ExternalTaskSensor(
        task_id="waits", external_dag_id="catalogued", external_task_id="entities", poke_interval=1, timeout=600
    )
    sql("quoted", 'CREATE TABLE staging."Mixed Case" AS SELECT name AS "Full (Name)", 1 AS one FROM raw.customers')
    sql("reads", "SELECT region, count(*) AS customers FROM raw.customers GROUP BY 1")
    sql("unqualified", "CREATE TABLE totals AS SELECT sum(amount) AS total, '{{ run_id }}' AS run FROM raw.orders")
    sql(
        "through_temporary",
        """
        CREATE TEMP TABLE large AS SELECT order_id FROM raw.orders WHERE amount > 100;
        INSERT INTO analytics.order_audit (order_id) SELECT order_id FROM large
        """,
    )
