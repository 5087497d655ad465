"""CSV, xlsx and Parquet tables: read as people save them, and written safely."""
