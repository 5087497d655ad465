"""Runs a program with a fault: faults.py POINT CALL kill|freeze|raise|outage PROGRAM ARGS…"""

import os
import runpy
import signal
import sys
from itertools import count

from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.state.partition import Partition
from touchline.streamer.stores.base import StoreUnavailable
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.worker.outbox import Outbox

INJECTED = "injected fault"
# The fault comes when one of these calls has returned, if its arguments pass the check.
POINTS = {
    "mid-batch": (Transaction, "pop_timers", lambda *_: True),
    "computed": (Transaction, "finish", lambda *_: True),
    "committed": (
        RedisStore,
        "commit",
        lambda _, *all_: any("outbox" in c.write.sets for c in all_),
    ),
    "migrated": (Partition, "set_meta", lambda *_: True),
    "queued": (Outbox, "publish", lambda _, entry: entry.messages),
    "delivered": (Sender, "flush", lambda _: True),
    "discarded": (RedisStore, "discard", lambda *_: True),
}


def inject(point, fatal_call, effect):
    owner, name, counts = POINTS[point]
    original, calls = getattr(owner, name), count(1)

    def faulty(*arguments):
        result = original(*arguments)
        if counts(*arguments) and next(calls) == fatal_call:
            os.write(2, f"{INJECTED}\n".encode())
            if effect in ("kill", "freeze"):
                os.kill(os.getpid(), signal.SIGKILL if effect == "kill" else signal.SIGSTOP)
                return result
            raise (StoreUnavailable if effect == "outage" else RuntimeError)(INJECTED)
        return result

    setattr(owner, name, faulty)


def faulty(point, call, effect, *program):
    return sys.executable, "-P", __file__, point, call, effect, *program


if __name__ == "__main__":
    _, point, call, effect, *sys.argv = sys.argv
    inject(point, int(call), effect)
    runpy.run_path(sys.argv[0], run_name="__main__")
