"""Runs against the real Airflow and provider, without a server. e2e/evidence has the rest."""

import json
import os
import unittest
from types import SimpleNamespace
from unittest import mock

from airflow.providers.common.compat.sdk import Connection
from airflow.sdk.log import mask_secret
from ol_agent_companion import channel, hooks, masking, settings
from ol_agent_companion.listener import Listener


class Switches(unittest.TestCase):
    def test_it_follows_the_agents(self):
        off = {"AIRFLOW__OPENLINEAGE__DISABLED": "true"}
        for environ, records in [
            ({}, True),
            (off, False),
            ({"OPENLINEAGE_DISABLED": "True"}, False),
            ({**off, "AIRFLOW__OL_AGENT__OPENLINEAGE": "true"}, True),
            ({"AIRFLOW__OL_AGENT__OPENLINEAGE": "false"}, False),
            ({**off, "AIRFLOW__DATAHUB__ENABLED": "true"}, True),
            ({**off, "AIRFLOW__DATAHUB__ENABLED": "true", "AIRFLOW__OL_AGENT__DATAHUB": "false"}, False),
            ({"AIRFLOW__OL_AGENT__COMPANION": "false"}, False),
        ]:
            with self.subTest(environ), mock.patch.dict(os.environ, environ):
                self.assertEqual(settings.records(), records)


class Secrets(unittest.TestCase):
    def test_values_are_masked_at_any_depth(self):
        mask_secret("hush-value")
        deep = {"a": [[[[[[{"password": "hush-key", "sql": "x hush-value", "url": "ftp://u:hush-url@h/"}]]]]]]}
        masked = json.dumps(masking.plain({**deep, "object": SimpleNamespace(key="hush-repr"), "n": float("nan")}))
        self.assertNotIn("hush", masked)
        self.assertIn("ftp://u:***@h/", masked)

    def test_a_password_that_is_also_a_scheme_spoils_no_name(self):
        mask_secret("postgres")
        self.assertEqual(masking.uri("postgres://postgres/db/t"), "postgres://postgres/db/t")

    def test_a_connection_keeps_only_its_coordinates(self):
        extra = {"account": "acme", "private_key": "hush", "options": "-c search_path=s -c x=hush"}
        for host, kept in {
            "db.internal": "db.internal",
            "jdbc:postgresql://u:hush@h:5432/shop?password=hush&ssl=1": "jdbc:postgresql://h:5432/shop",
            "jdbc:sqlserver://h;password=hush;databaseName=shop": "jdbc:sqlserver://h;databaseName=shop",
            "jdbc:oracle:thin:u/hush@//h:1521/shop": "jdbc:oracle:thin:@//h:1521/shop",
        }.items():
            conn = Connection(
                conn_id="c", conn_type="jdbc", host=host, login="hush", password="hush", extra=json.dumps(extra)
            )
            found = hooks._coordinates("c", conn)
            self.assertEqual((found["host"], found["extra"]), (kept, {"account": "acme", "options": "search_path=s"}))
            self.assertNotIn("hush", json.dumps(found))

    def test_an_exception_loses_its_bind_parameters(self):
        def run(parameters):
            raise ValueError(f"bad value {parameters['name']}\nLINE 1: WHERE a = '{parameters['name'][:4]}...")

        try:
            run({"name": "".join(["hu", "sh-bind"])})
        except ValueError as error:
            failure = masking.failure(error)
        self.assertEqual(failure["message"], "bad value ***\nLINE 1: ***")
        self.assertNotIn("hush", failure["stack"])


class Harmlessness(unittest.TestCase):
    def test_a_large_record_loses_its_largest_part(self):
        record = json.loads(channel.encode({"fields": {"sql": "x" * channel.MAX_BYTES}, "failure": {"message": "m"}}))
        self.assertEqual(sorted(record), ["failure", "problems", "version"])
        self.assertEqual(record["problems"][0]["kind"], "too_large")

    def test_no_error_leaves_a_callback(self):
        with self.assertLogs("ol_agent_companion"):
            Listener().on_task_instance_running(object())
