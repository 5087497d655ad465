from pathlib import Path

import pytest

from touchline.models.errors import UsageError
from touchline.models.journeys import HOUR
from touchline.streamer.kafka.clients import Clients
from touchline.streamer.settings import Settings, load_settings


def test_flags_then_variables_then_the_file(monkeypatch):
    text = 'namespace = "file"\r\nkafka = "file:1"\r\ntimeout = "36h"\r\nfeatures = ["a"]\r\n'
    Path("touchline.toml").write_text(text, encoding="utf-8-sig")
    monkeypatch.setenv("TOUCHLINE_NAMESPACE", "variable")
    monkeypatch.setenv("TOUCHLINE_KAFKA", "variable:1")
    monkeypatch.setenv("TOUCHLINE_FEATURES", "b, c")
    settings = load_settings(namespace="flag", kafka=None)
    assert (settings.namespace, settings.kafka) == ("flag", "variable:1")
    assert (settings.timeout, settings.features) == (36 * HOUR, ("b", "c"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('timeuot = "1d"', "unknown setting 'timeuot'"),
        ("timeout = 14", "a number and a unit"),
        ('timezone = "Mars"', "not a time zone"),
        ('namespace = "a b"', "'namespace'"),
        ("timeout = 14d", "not valid TOML"),
    ],
)
def test_wrong_setting_is_named(text, message):
    Path("touchline.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_settings()


def test_variables_in_any_case_hold_text_or_json(monkeypatch):
    monkeypatch.setenv("touchline_timeout", "36h")
    monkeypatch.setenv("TOUCHLINE_NAMESPACE", "")
    monkeypatch.setenv("TOUCHLINE_COLUMN_MAP", "user_id=cookie")
    monkeypatch.setenv("TOUCHLINE_RATES", '{"eur": 1.5}')
    monkeypatch.setenv("TOUCHLINE_CHANNEL_RULES", '[{"channel": "tv", "source": "bbc"}]')
    settings = load_settings()
    assert (settings.timeout, settings.namespace) == (36 * HOUR, "touchline")
    assert (settings.column_map, settings.rates) == ({"user_id": "cookie"}, {"EUR": 1.5})
    assert settings.channel_rules[0].source == ("bbc",)

    monkeypatch.setenv("TOUCHLINE_KAFKA_OPTIONS", "sasl.password=secret")
    with pytest.raises(UsageError, match=r"^TOUCHLINE_KAFKA_OPTIONS must be written as JSON$"):
        load_settings()


def test_sasl_without_a_mechanism_names_the_setting():
    with pytest.raises(UsageError, match="kafka_sasl_mechanism"):
        Clients(Settings(kafka_security_protocol="SASL_SSL"))
