"""Reading stored users without changing them."""

from collections.abc import Sequence

from touchline.streamer.columnar.events import EventTable
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.columnar.labels import Labels
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.engine.versions import NO_GLANCES, cut_users
from touchline.streamer.state.partition import Partition


def journeys_in(
    partition: Partition, stored: Sequence[bytes], limits: Limits, labels: Labels | None = None
) -> JourneyTable:
    """Of both stages and all layers. The first of the table's users are `stored`, in order."""
    users = LoadedUsers(EventTable(labels or Labels()), [partition], [])
    users.unpack({0: stored})
    return cut_users(users, NO_GLANCES, [partition.position.timed_out_until], limits)
