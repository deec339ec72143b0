"""A session on the server: running statements to their end, and cancelling them."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

from pyhive.exc import Error as ServerError
from TCLIService.ttypes import TGetInfoReq, TGetInfoType, TOperationState

from hivemix_core.errors import HivemixError
from hivemix_core.worker import step_failed
from orchestrator.engines.hive.address import Address
from orchestrator.engines.hive.connection import NETWORK_ERRORS, connect
from orchestrator.engines.hive.sign_in import password_for
from orchestrator.engines.remote.remedies import deepest_cause, failure
from orchestrator.engines.sql_engine import Row, split_settings
from orchestrator.sql.names import Name
from orchestrator.sql.scripts import chore

Result = TypeVar("Result")
_UNDER_WAY = (
    TOperationState.INITIALIZED_STATE,
    TOperationState.PENDING_STATE,
    TOperationState.RUNNING_STATE,
)


class Session:
    """Connects on first use, and again after `close`.

    A thread does the talking. An interrupt in the middle of a call would leave the connection
    unable to cancel the query, or to drop the work tables.
    """

    def __init__(self, address: Address, conf: dict[str, str]) -> None:
        for name, value in conf.items():
            if not re.fullmatch(r"[\w.:-]+", name) or re.search(r"[\r\n]|--", value):
                raise HivemixError(f"{name!r} and its value cannot be written in a SET.")
        self.address, self._conf, self._password = address, conf, password_for(address)
        self._thread, self._interrupted = ThreadPoolExecutor(1, "hivemix"), threading.Event()
        self._connection: Any = None
        self._changed: dict[str, str] = {}
        self._dialect = self.product = ""
        self.resources: set[str] = set()  # the ADD statements that it has run

    @property
    def dialect(self) -> str:
        if not self._dialect:
            self.connect()
        return self._dialect

    def connect(self) -> None:
        self._call("connect", lambda: None)

    def run(self, step: str, script: Sequence[str], rows_at_once: int = 1000) -> Iterator[Row]:
        """The last statement's rows. A SET lasts until a script that does not have it."""
        cursor = self._call(step, lambda: self._run(script))
        try:
            cursor.arraysize = rows_at_once
            while rows := self._call(step, lambda: self._next_rows(cursor)):
                yield from rows
        finally:
            if self._connection:
                with suppress(HivemixError):
                    self._call(step, cursor.close)

    def close(self) -> None:
        if self._connection:
            with suppress(HivemixError):
                self._call("close", self._connection.close)
            self._connection = None

    def _call(self, step: str, function: Callable[[], Result]) -> Result:
        def connected() -> Result:
            try:
                if not self._connection:
                    self._connect()
                return function()
            except ServerError as error:
                raise _failure(step, getattr(error.args[0], "status", error.args[0])) from None
            except NETWORK_ERRORS as error:
                self._connection = None
                raise step_failed(step, f"lost the connection to {self.address}: {error}") from None

        self._interrupted.clear()
        result = self._thread.submit(connected)
        try:
            return result.result()
        finally:
            self._interrupted.set()
            wait([result])  # or the server could create a table after our DROP

    def _connect(self) -> None:
        self._connection = connection = connect(self.address, self._password)
        self._changed, self.resources = {}, set()
        try:
            name, version = (
                connection.client.GetInfo(TGetInfoReq(connection.sessionHandle, what)).infoValue
                for what in (TGetInfoType.CLI_DBMS_NAME, TGetInfoType.CLI_DBMS_VER)
            )
            self.product = f"{name.stringValue} {version.stringValue}"
            self._dialect = "spark" if "Spark" in self.product else "hive"
            settings = [f"SET {key}={value}" for key, value in self._conf.items()]
            database = Name((self.address.database,))
            for statement in [*settings, *chore("use", self._dialect, database=database)]:
                self._execute(statement).close()
        except BaseException:
            self._connection = None
            connection.close()
            raise

    def _run(self, script: Sequence[str]) -> Any:
        wanted, (*others, last) = split_settings(script, self._dialect)
        if wanted:  # statements with none do not depend on any
            self._change(wanted)
        for statement in others:
            self._execute(statement).close()
        return self._execute(last)

    def _change(self, wanted: dict[str, str]) -> None:
        for key in self._changed.keys() - wanted:
            again = f"SET {key}={self._conf[key]}" if key in self._conf else f"RESET {key}"
            self._execute(again).close()
            del self._changed[key]
        for key, value in wanted.items() - self._changed.items():
            self._execute(f"SET {key}={value}").close()
            self._changed[key] = value

    def _execute(self, statement: str) -> Any:
        cursor = self._connection.cursor()
        cursor.execute(statement, async_=True)
        # `poll` raises nothing when a query fails, and a later fetch would hide the cause.
        while (status := cursor.poll(False)).operationState in _UNDER_WAY:
            if self._interrupted.is_set():
                cursor.cancel()
            time.sleep(0.01)
        if status.operationState != TOperationState.FINISHED_STATE:
            cursor.close()
            raise ServerError(status.errorMessage or "the query was cancelled")
        return cursor

    @staticmethod
    def _next_rows(cursor: Any) -> list[Row]:
        return cursor.fetchmany() if cursor.description else []


def _failure(step: str, status: Any) -> HivemixError:
    text = str(getattr(status, "errorMessage", status)).replace("\\n", "\n")
    first = re.sub(r"^.*?(FAILED: |Error running query: )", "", text.strip().partition("\n")[0])
    return failure(step, deepest_cause(text) or first, text)
