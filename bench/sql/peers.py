"""Lineage by openlineage-sql and by sqlglot, in the conventions of the labelled cases."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import openlineage_sql
import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import Node, lineage
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers


@dataclass
class Case:
    id: str
    dialect: str
    sql: str
    default_database: str
    default_schema: str | None
    inputs: list[str]
    outputs: list[str]
    schema: dict[str, list[str]] | None = None
    columns: dict[str, list[str]] | None = None

    @classmethod
    def from_json(cls, line: str) -> "Case":
        return cls(**{key: value for key, value in json.loads(line).items() if key in cls.__annotations__})

    def question(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("inputs", "outputs", "columns")}

    def complete(self, *parts: str | None) -> str:
        defaults = [name for name in (self.default_database, self.default_schema) if name]
        given = [part for part in parts if part]
        return ".".join(defaults[: max(len(defaults) + 1 - len(given), 0)] + given).lower()


@dataclass
class Answer:
    inputs: set[str] = field(default_factory=set)
    outputs: set[str] = field(default_factory=set)
    columns: dict[str, list[str]] = field(default_factory=dict)

    def add(self, column: str, sources: set[str]) -> None:
        if sources:
            self.columns[column] = sorted(sources.union(self.columns.get(column, ())))


# A peer analyses a case, which is timed, and returns a function that converts its result, which is not.
Peer = Callable[[Case], Callable[[], Answer]]

OPENLINEAGE_DIALECTS = {
    "bigquery",
    "databricks",
    "hive",
    "mssql",
    "mysql",
    "postgres",
    "redshift",
    "snowflake",
    "sqlite",
}


def with_openlineage_sql(case: Case) -> Callable[[], Answer]:
    dialect = case.dialect if case.dialect in OPENLINEAGE_DIALECTS else "generic"
    meta = openlineage_sql.parse([case.sql], dialect=dialect)
    if meta.errors:
        raise ValueError(meta.errors[0].message)

    def name(table: Any) -> str:
        return case.complete(table.database, table.schema, table.name)

    def convert() -> Answer:
        answer = Answer({name(t) for t in meta.in_tables}, {name(t) for t in meta.out_tables})
        # It has one column map, which the provider gives to every output.
        for output in answer.outputs:
            for column in meta.column_lineage:
                sources = {f"{name(s.origin)}.{s.name.lower()}" for s in column.lineage if s.origin}
                answer.add(f"{output}.{column.descendant.name.lower()}", sources)
        return answer

    return convert


QUOTES = '"`[]'
WRITES = (exp.Create, exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable)


def with_sqlglot(case: Case) -> Callable[[], Answer]:
    dialect = {"mssql": "tsql"}.get(case.dialect, case.dialect)
    schema: dict[str, Any] = {}
    for table, columns in (case.schema or {}).items():
        level = schema
        for part in table.split("."):
            level = level.setdefault(part, {})
        level.update(dict.fromkeys(columns, "unknown"))
    defaults = {"db": case.default_schema or case.default_database}
    if case.default_schema:
        defaults["catalog"] = case.default_database

    traced: list[tuple[exp.Table, list[str], dict[str, Node]]] = []
    statements = [statement for statement in sqlglot.parse(case.sql, read=dialect) if statement]
    for statement in statements:
        if isinstance(statement, exp.Create | exp.Insert) and isinstance(query := statement.expression, exp.Query):
            names = [column.name for column in statement.this.expressions]
            query = normalize_identifiers(query.copy(), dialect=dialect)
            if ctes := statement.args.get("with_"):
                query.set("with_", ctes.copy())
            with contextlib.suppress(SqlglotError):  # The tables still count.
                nodes = lineage(None, query, schema, dialect=dialect, trim_selects=False, copy=False, **defaults)
                traced.append((statement.this.find(exp.Table), names, nodes))
    return lambda: sqlglot_answer(case, statements, traced)


def sqlglot_answer(
    case: Case, statements: list[Any], traced: list[tuple[exp.Table, list[str], dict[str, Node]]]
) -> Answer:
    def name(table: exp.Table) -> str:
        return case.complete(table.catalog, table.db, table.name)

    answer, temporary = Answer(), set()
    for statement in statements:
        if not isinstance(statement, (*WRITES, exp.Query)) or statement.args.get("kind") in ("INDEX", "SCHEMA"):
            continue
        targets = [into.this for into in statement.find_all(exp.Into)]
        if isinstance(statement, WRITES):
            targets += [(statement.this or statement).find(exp.Table)]
        if statement.find(exp.TemporaryProperty):
            temporary.add(name(targets[0]))
        ctes = {cte.alias.lower() for cte in statement.find_all(exp.CTE)}
        for table in statement.find_all(exp.Table):
            if any(table is target for target in targets):
                answer.outputs.add(name(table))
            elif table.name and (table.db or table.name.lower() not in ctes | {"dual"}):
                answer.inputs.add(name(table))
    answer.inputs -= temporary
    answer.outputs -= temporary
    for target, names, nodes in traced:
        for position, (column, node) in enumerate(nodes.items()):
            sources = {
                f"{name(leaf.expression)}.{leaf.name.rpartition('.')[2].strip(QUOTES).lower()}"
                for leaf in node.walk()
                if isinstance(leaf.expression, exp.Table)
            }
            if name(target) not in temporary:
                answer.add(f"{name(target)}.{(names[position] if position < len(names) else column).lower()}", sources)
    return answer
