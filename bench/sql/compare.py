"""Measures the accuracy and speed of `ol-agent sql` beside openlineage-sql and sqlglot.

    $(scripts/install sql-peers)/bin/python bench/sql/compare.py OL_AGENT CASES.jsonl...

Times are CPU times on one thread, the best of several rounds. The peers are called in
this process; ol-agent is timed whole, with its start and its reading and writing of JSON.
"""

import argparse
import json
import logging
import os
import resource
import subprocess
import time
from pathlib import Path

from peers import Answer, Case, Peer, with_openlineage_sql, with_sqlglot

PEERS: dict[str, Peer] = {
    "openlineage-sql": with_openlineage_sql,
    "sqlglot": with_sqlglot,
}
ROUNDS = 5
# Enough cases for ol-agent's start to weigh little.
BATCH_SIZE = 10_000


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_agent(agent: str, cases: list[Case]) -> tuple[list[Answer], float]:
    """Returns the answers, and the seconds for one case."""
    copies = BATCH_SIZE // len(cases) + 1
    batch = "".join(json.dumps(case.question()) + "\n" for case in cases).encode() * copies
    best = float("inf")
    for _ in range(ROUNDS):
        before = children_seconds()
        done = subprocess.run(
            [agent, "sql", "--batch"],
            input=batch,
            stdout=subprocess.PIPE,
            check=True,
            env={**os.environ, "GOMAXPROCS": "1"},
        )
        best = min(best, children_seconds() - before)
    lines = [json.loads(line) for line in done.stdout.splitlines()[: len(cases)]]
    answers = [Answer(set(line["inputs"]), set(line["outputs"]), line["columns"]) for line in lines]
    return answers, best / (copies * len(cases))


def accepted(peer: Peer, cases: list[Case]) -> list[tuple[Case, Answer]]:
    answered = []
    for case in cases:
        try:
            answered.append((case, peer(case)()))
        except Exception:
            continue
    return answered


def time_peer(peer: Peer, cases: list[Case]) -> float:
    best = float("inf")
    for _ in range(ROUNDS):
        before = time.process_time()
        for case in cases:
            peer(case)
        best = min(best, time.process_time() - before)
    return best / len(cases)


def score(answered: list[tuple[Case, Answer]], cases: list[Case]) -> str:
    tables = sum(a.inputs == set(c.inputs) and a.outputs == set(c.outputs) for c, a in answered)
    columns = sum(c.columns is not None and a.columns == c.columns for c, a in answered)
    labelled = sum(case.columns is not None for case in cases)
    return f"{len(answered)} | {tables} of {len(cases)} | {columns} of {labelled}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("agent", help="the ol-agent binary")
    parser.add_argument("files", nargs="+", type=Path, help="labelled cases, one JSON object a line")
    arguments = parser.parse_args()
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

    print("| Cases | Tool | Accepted | Tables right | Columns right | µs a case | ol-agent on the same |")
    print("|---|---|---|---|---|---|---|")
    for file in arguments.files:
        with file.open(encoding="utf-8") as lines:
            cases = [Case.from_json(line) for line in lines]
        answers, seconds = run_agent(arguments.agent, cases)
        ours = score(list(zip(cases, answers, strict=True)), cases)
        print(f"| {file.stem} | ol-agent | {ours} | {seconds * 1e6:.0f} | |")
        for name, peer in PEERS.items():
            answered = accepted(peer, cases)
            speed = " | "
            if common := [case for case, _ in answered]:
                theirs, (_, seconds) = time_peer(peer, common), run_agent(arguments.agent, common)
                speed = f"{theirs * 1e6:,.0f} | {theirs / seconds:.1f} times as fast"
            print(f"| {file.stem} | {name} | {score(answered, cases)} | {speed} |", flush=True)


if __name__ == "__main__":
    main()
