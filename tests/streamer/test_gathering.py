from confluent_kafka import Message

from touchline.streamer.worker import gathering


def gathered(*records):
    gatherer = gathering.Gatherer()
    for number, record in enumerate(records):
        gatherer[number].messages.append(Message(value=record))
    return gatherer


def test_conversions_go_first_and_the_rest_follow_oldest_first(monkeypatch):
    gatherer = gathered(b'{"type":"click"}', b'{"type":"conversion"}', None, b"{}")
    monkeypatch.setattr(gathering, "LONGEST_WAIT", 1000)
    assert [list(gatherer.take_due(False)) for _ in range(2)] == [[1], []]
    monkeypatch.setattr(gathering, "LONGEST_WAIT", -1)
    assert [list(gatherer.take_due(each)) for each in (False, True, True)] == [[0], [2, 3], []]
