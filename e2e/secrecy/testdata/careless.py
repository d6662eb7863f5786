"""A DAG that puts a secret, each named canary, wherever people do."""

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, Param


def call_vendor(secret: str) -> None:
    password = "canary-source1"
    raise ValueError(f"cannot reach https://etl:canary-error1@vendor.example with {len(password + secret)} bytes")


with DAG(
    "careless",
    params={"api_key": Param("canary-param1", type="string"), "region": "north"},
    doc_md="Reads postgres://etl:canary-doc1@db/shop.",
):
    SQLExecuteQueryOperator(
        task_id="load",
        conn_id="shop",
        sql="INSERT INTO totals SELECT amount FROM orders WHERE note NOT IN "
        "('{{ params.api_key }}', '{{ dag_run.conf.auth.password }}', '{{ var.value.vendor_token }}', :email)",
        parameters={"email": "canary-bound1"},
    )
    SQLExecuteQueryOperator(
        task_id="copy",
        conn_id="shop",
        sql="COPY orders FROM 's3://lake/in' CREDENTIALS 'aws_secret_access_key=canary-copy1'; "
        "ALTER USER etl PASSWORD 'canary-alter1'",
    )
    BashOperator(
        task_id="shell",
        bash_command="echo shell-source --password canary-flag1 {{ conn.vendor.password }} canary-extra1 >/dev/null",
        env={"DB_PASSWORD": "canary-env1"},
        outlets=[Asset("s3://lake/out", extra={"token": "canary-asset1"})],
    )
    BashOperator(task_id="hidden_task", bash_command="true hidden-source")
    PythonOperator(task_id="python", python_callable=call_vendor, op_kwargs={"secret": "canary-argument1"})
