from tests.cli.conftest import touchline

__all__ = ["touchline"]
