"""A dbt project that Cosmos runs as an Airflow DAG. Its lineage exists only in each task's memory."""

import os
from pathlib import Path

from cosmos import DbtDag, ExecutionConfig, InvocationMode, ProfileConfig, ProjectConfig, RenderConfig
from cosmos.profiles import PostgresUserPasswordProfileMapping

DBT = os.environ["DBT_PROGRAM"]

cosmos_shop = DbtDag(
    dag_id="cosmos_shop",
    schedule=None,
    tags=["parity"],
    project_config=ProjectConfig(Path(__file__).parent / "shop_dbt", install_dbt_deps=False),
    profile_config=ProfileConfig(
        profile_name="shop",
        target_name="test",
        profile_mapping=PostgresUserPasswordProfileMapping("postgres_default", profile_args={"schema": "analytics"}),
    ),
    render_config=RenderConfig(dbt_executable_path=DBT, invocation_mode=InvocationMode.SUBPROCESS),
    execution_config=ExecutionConfig(dbt_executable_path=DBT, invocation_mode=InvocationMode.SUBPROCESS),
)
