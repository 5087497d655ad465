"""Reading what a sink has written, as a BI tool would."""

import psycopg
import pytest
from psycopg.rows import dict_row
from psycopg.sql import SQL, Identifier


def query(url, namespace, statement):
    with psycopg.connect(url, row_factory=dict_row) as connection:
        connection.execute(SQL("SET search_path = {}").format(Identifier(namespace)))
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def check_daily(rows, summary):
    """Each channel's rows add up to the summary's figures."""
    for name, channel in summary["channels"].items():
        own = [row for row in rows if (row["channel"], row["model"]) == (name, "linear")]
        wanted = channel | channel["models"]["linear"]
        for column in ("touches", "spend", "conversions", "value"):
            assert sum(row[column] for row in own) == pytest.approx(wanted[column]), (name, column)
