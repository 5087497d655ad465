"""Spend files that are sent one after another."""

from touchline.offline import api
from touchline.offline.history.loading import Spend
from touchline.offline.replay.recorder import record
from touchline.offline.replay.sending import send_files
from touchline.streamer.settings import Settings

GOOGLE = "Day,Campaign,Campaign type,Currency code,Cost\n"
OLD = GOOGLE + "2026-03-01,brand,Search,USD,10\n2026-03-02,brand,Search,USD,4\n"
NEW = GOOGLE + "2026-03-02,brand,Search,USD,20\n2026-03-02,max,Performance Max,USD,7\n"
RENAMED = NEW.replace("max,", "all,")
MICROSOFT = "TimePeriod,CampaignName,Spend\n2026-03-02,generic,100\n"


def test_each_account_counts_once_through_an_upgrade_a_new_rule_and_a_crash(live, tmp_path):
    def send(content, **settings):
        (path := tmp_path / "export.csv").write_text(content)
        send_files([], Settings(**live.given, **settings), spend=Spend([path], needs_days=True))

    def spent(summary):
        return {name: row["spend"] for name, row in summary["channels"].items() if row["spend"]}

    worker = live.ready_worker()
    as_before = {"type": "spend", "channel": "Paid Search", "campaign": "brand", "cost": 10}
    live.produce([as_before | {"timestamp": "2026-03-01"}], keyed=False)
    rules = [{"channel": "Brand", "campaign": "brand"}]
    send(OLD, channel_rules=rules)
    send(MICROSOFT)
    assert spent(live.settled()) == {"Brand": 14, "Paid Search": 100}
    send(NEW)
    worker.kill()
    send(RENAMED)
    live.ready_worker()
    expected = {"Brand": 10, "Paid Search": 120, "Cross-network": 7}
    assert spent(live.settled()) == expected
    record(tmp_path / "all.rec", live.settings, None)
    assert spent(api.replay(tmp_path / "all.rec").summary) == expected
