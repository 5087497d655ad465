"""The connection to PostgreSQL: transactions that exclude other sinks, COPY, and clear errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any
from urllib.parse import unquote

import polars as pl
import polars.selectors as cs
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from touchline.models.errors import TouchlineError, UsageError
from touchline.streamer.stores.base import StoreUnavailable

Cursor = psycopg.Cursor[Any]
NUL, FOR_NUL = "\0", "\N{REPLACEMENT CHARACTER}"  # PostgreSQL's text cannot hold the first

_BAD_URL = (
    "set TOUCHLINE_POSTGRES to postgresql://[user:password@]host:port/database; "
    "percent-encode / ? # @ % and spaces in a password"
)
_PASSING = (
    psycopg.OperationalError,
    errors.ReadOnlySqlTransaction,  # a primary that has become a standby
    errors.IdleInTransactionSessionTimeout,
)
_OVER_A_LIMIT = "54"  # the class of errors such as too many columns, which no wait will cure
_PATIENCE = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "application_name": "touchline sink",
}
# Set for each transaction, so that a pooler may lie between. The timeouts free the lock of a sink
# that has frozen, or whose machine has gone.
_BEGIN = """
    SELECT set_config('search_path', quote_ident(%(schema)s), true),
           set_config('idle_in_transaction_session_timeout', '2min', true),
           set_config('tcp_keepalives_idle', '30', true),
           set_config('tcp_keepalives_interval', '5', true),
           pg_advisory_xact_lock(hashtext('touchline'), hashtext(%(schema)s::name::text))
"""


class Database:
    """Raises StoreUnavailable for a passing failure, and TouchlineError for a lasting one."""

    def __init__(self, url: str, schema: str) -> None:
        self.schema = schema
        # libpq would take part of such a password for the host, and quote it in its errors.
        credentials = url.partition("://")[2].rpartition("@")[0]
        if not url.startswith(("postgresql://", "postgres://")) or set(credentials) & set("/?#@"):
            raise UsageError(_BAD_URL)
        try:
            self._options: dict[str, Any] = _PATIENCE | conninfo_to_dict(url)
        except psycopg.Error, UnicodeError:
            raise UsageError(_BAD_URL) from None  # the cause quotes the URL
        self._options["client_encoding"] = "utf8"
        self._secrets = url, unquote(url), str(self._options.get("password", ""))
        self._connection: psycopg.Connection[Any] | None = None

    @contextmanager
    def transaction(self) -> Iterator[Cursor]:
        """In the schema, and while no other sink is in one there."""
        try:
            if self._connection is None:
                # Tables that grow from nothing need a new plan each time.
                self._connection = psycopg.connect(**self._options, prepare_threshold=None)
                self._connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            with self._connection.transaction(), self._connection.cursor() as cursor:
                yield cursor.execute(_BEGIN, {"schema": self.schema})
        except psycopg.Error as error:
            self.close()
            raise self._explained(error) from None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _explained(self, error: psycopg.Error) -> TouchlineError:
        # The first line alone: the rest may quote a row.
        cause = (error.diag.message_primary or str(error)).partition("\n")[0]
        for secret in filter(None, self._secrets):
            cause = cause.replace(secret, "***")
        if isinstance(error, _PASSING) and not (error.sqlstate or "").startswith(_OVER_A_LIMIT):
            return StoreUnavailable(f"cannot use PostgreSQL (TOUCHLINE_POSTGRES): {cause}")
        return TouchlineError(f"PostgreSQL refused work in the schema {self.schema}: {cause}")


def as_csv(frame: pl.DataFrame) -> bytes:
    """For COPY. Text is always quoted, which tells an empty one from a null."""
    storable = frame.with_columns(cs.string().str.replace_all(NUL, FOR_NUL, literal=True))
    storable.write_csv(buffer := BytesIO(), include_header=False, quote_style="non_numeric")
    return buffer.getvalue()
