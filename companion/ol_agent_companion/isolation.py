"""Runs code in a child process, where it can hang, crash or change the operator without harm."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from .errors import log
from .settings import AIRFLOW_2


class ChildFailed(Exception):
    """The child ended before its work did."""


def results(work: Callable[[], Iterator[Any]], timeout: float) -> Iterator[Any]:
    """Yields what the work yields, and raises TimeoutError or ChildFailed if it does not finish."""
    deadline = time.monotonic() + timeout
    ours, theirs = Pipe()
    pid = os.fork()
    if pid == 0:
        ours.close()
        _serve(work, theirs)
    theirs.close()
    try:
        while True:
            if (left := deadline - time.monotonic()) <= 0 or not ours.poll(left):
                raise TimeoutError
            kind, value = ours.recv()
            if kind == "done":
                return
            if kind == "request":
                ours.send(_ask_supervisor(value))
            else:
                yield value
    except (EOFError, ConnectionError):
        raise ChildFailed from None
    finally:
        ours.close()
        # A task may have told the system to reap its children.
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _serve(work: Callable[[], Iterator[Any]], parent: Connection) -> NoReturn:
    try:
        # The task's handlers would call its on_kill, or fail it.
        for number in (signal.SIGTERM, signal.SIGALRM, signal.SIGSEGV):
            signal.signal(number, signal.SIG_DFL)
        _inherited = _leave_parents_channels(parent)
        for value in work():
            parent.send(("result", value))
        parent.send(("done", None))
    except BaseException:
        log.warning("Python lineage code ended its process. The task is not affected.", exc_info=True)
    finally:
        os._exit(0)


def _leave_parents_channels(parent: Connection) -> object:
    """Returns what must not be collected, since that would close the parent's connections."""
    if AIRFLOW_2:
        from airflow.settings import Session, configure_orm, engine

        configure_orm(disable_connection_pool=True)
        return engine, Session
    from airflow.sdk.exceptions import AirflowRuntimeError
    from airflow.sdk.execution_time import task_runner

    # A child that is killed in the middle of a request would leave its answer for the task to read.
    def send(_: Any, msg: Any) -> Any:
        parent.send(("request", msg))
        answer, error = parent.recv()
        if error is not None:
            raise AirflowRuntimeError(error)
        return answer

    type(task_runner.SUPERVISOR_COMMS).send = send
    return None


def _ask_supervisor(message: Any) -> tuple[Any, Any]:
    from airflow.sdk.exceptions import AirflowRuntimeError
    from airflow.sdk.execution_time import task_runner

    try:
        return task_runner.SUPERVISOR_COMMS.send(message), None
    except AirflowRuntimeError as refusal:
        return None, refusal.error
