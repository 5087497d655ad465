"""The sink's tables. Columns that are named after models and features are added as they appear."""

from collections.abc import Iterable
from typing import LiteralString

import polars as pl
from xxhash import xxh32_hexdigest

from touchline.models.errors import TouchlineError
from touchline.streamer.sink.database import FOR_NUL, NUL, Cursor, as_csv

FORMAT = 1
_LONGEST_NAME = 63  # bytes. PostgreSQL cuts longer ones, which could make two the same
_TYPES = {
    pl.String: "text",
    pl.Float64: "double precision",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "timestamptz",
}
_TABLES = """
    CREATE TABLE sink_feed (format integer NOT NULL, topic_id text NOT NULL);
    CREATE TABLE sink_offsets (
        partition integer PRIMARY KEY, next_offset bigint NOT NULL, last_timestamp bigint
    );
    CREATE TABLE sink_revisions (
        journey_id text COLLATE "C" PRIMARY KEY, revision bigint NOT NULL, user_key bytea
    );
    CREATE TABLE sink_days (day date PRIMARY KEY, digest text NOT NULL);
    CREATE TABLE credits (journey_id text COLLATE "C" NOT NULL);
    CREATE INDEX ON credits (journey_id);
    CREATE TABLE daily (day date NOT NULL);
    CREATE INDEX ON daily (day);
"""
_COLUMNS = """
    SELECT attname FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    ORDER BY attnum
"""
# A name cannot be a parameter of a statement, so it is one of `format`, on the server.
_RUN_FORMATTED = "DO $$ BEGIN EXECUTE current_setting('touchline.statement'); END $$"
_FORMAT = "SELECT set_config('touchline.statement', format(%s, VARIADIC %s::text[]), true)"


def open_schema(cursor: Cursor, schema: str, topic_id: str) -> None:
    """Make the tables if they are missing. Refuses those that another feed has filled."""
    found = cursor.execute("SELECT current_schema(), to_regclass('sink_feed')").fetchall()
    if not found[0][0]:
        run_formatted(cursor, "CREATE SCHEMA IF NOT EXISTS %I", schema)
    if not found[0][1]:
        cursor.execute(_TABLES)
        cursor.execute("INSERT INTO sink_feed VALUES (%s, %s)", (FORMAT, topic_id))
    [(stored_format, stored_id)] = cursor.execute("SELECT format, topic_id FROM sink_feed")
    if stored_format > FORMAT:
        raise TouchlineError(
            f"the schema {schema} has format {stored_format}, and this Touchline knows up to "
            f"format {FORMAT}; upgrade Touchline"
        )
    if stored_id != topic_id:
        raise TouchlineError(
            f"the schema {schema} was filled from another topic, or the topic was made anew, so "
            "their revisions cannot be compared. Rename or drop the schema, or use another database"
        )


def run_formatted(cursor: Cursor, template: LiteralString, *arguments: str) -> None:
    """`template` is one for PostgreSQL's `format`: %I takes a name, and %L a value."""
    cursor.execute(_FORMAT, (template, list(arguments)))
    cursor.execute(_RUN_FORMATTED)


def columns_of(cursor: Cursor, table: str) -> list[str]:
    return [name for (name,) in cursor.execute(_COLUMNS, (table,))]


def column_name(wanted: str) -> str:
    """As it is, or else the start of it and a hash, if PostgreSQL could not hold it."""
    if len(spelled := wanted.encode()) <= _LONGEST_NAME and NUL not in wanted:
        return wanted
    start = wanted.replace(NUL, FOR_NUL).encode()[: _LONGEST_NAME - 9].decode(errors="ignore")
    return f"{start}_{xxh32_hexdigest(spelled)}"


def add_columns(cursor: Cursor, table: str, like: pl.DataFrame, zeros: Iterable[str] = ()) -> None:
    """Add those that the table lacks. In the rows that it has, they are null, or 0 if named."""
    have, zeros = set(columns_of(cursor, table)), set(zeros)
    for name, kind in like.schema.items():
        if column_name(name) not in have:
            definition = _TYPES[kind.base_type()] + " DEFAULT 0" * (name in zeros)
            template: LiteralString = "ALTER TABLE %I ADD COLUMN %I %s"
            run_formatted(cursor, template, table, column_name(name), definition)


def copy_into(cursor: Cursor, table: LiteralString, frame: pl.DataFrame) -> None:
    """Columns that the frame lacks get nulls."""
    given = {column_name(each.name): each for each in frame}
    nulls = pl.repeat(None, len(frame), dtype=pl.Boolean, eager=True)
    in_order = pl.DataFrame({name: given.get(name, nulls) for name in columns_of(cursor, table)})
    with cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
        copy.write(as_csv(in_order))
