"""A replay in SQL: de-duplicate, cut journeys, and give linear credit and transition counts."""

import json
import sys

import duckdb  # type: ignore[import-not-found]

JOURNEYS = """
CREATE TEMP TABLE steps AS
WITH events AS (
    SELECT DISTINCT ON (user_id, event_id) *, type = 'conversion' AS converts
    FROM read_ndjson($file, columns = {
        event_id: VARCHAR, user_id: VARCHAR, type: VARCHAR, timestamp: TIMESTAMP,
        channel: VARCHAR, value: DOUBLE
    })
), marked AS (
    SELECT *, row_number() OVER w AS place, lag(channel) OVER w AS channel_before,
        coalesce(lag(converts) OVER w OR timestamp > lag(timestamp) OVER w + INTERVAL 14 DAY, true)
            AS starts
    FROM events WINDOW w AS (PARTITION BY user_id ORDER BY timestamp, converts, event_id)
)
SELECT user_id, sum(starts::INT) OVER (PARTITION BY user_id ORDER BY place) AS journey,
    CASE WHEN NOT starts THEN channel_before END AS source, channel, converts, value
FROM marked
"""
CREDIT = """
WITH won AS (
    SELECT user_id, journey, count(*) - 1 AS touches, max(value) AS worth
    FROM steps GROUP BY ALL HAVING bool_or(converts)
)
SELECT channel, sum(1 / greatest(touches, 1)), sum(worth / greatest(touches, 1))
FROM steps JOIN won USING (user_id, journey) WHERE NOT converts OR touches = 0 GROUP BY ALL
"""
TRANSITIONS = "SELECT source, channel, count(*) FROM steps GROUP BY ALL"

if __name__ == "__main__":
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("SET enable_progress_bar = false")
    database.execute(JOURNEYS, {"file": sys.argv[1]})
    credit, transitions = (database.execute(each).fetchall() for each in (CREDIT, TRANSITIONS))
    found = {
        "events": sum(row[2] for row in transitions),
        "conversions": round(sum(row[1] for row in credit)),
        "value": sum(row[2] for row in credit),
    }
    print(json.dumps(found))
