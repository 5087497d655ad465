"""The campaigns in a project's spend files, for a process that outlasts those files."""

import logging
from collections.abc import Sequence

from touchline.models.errors import TouchlineError
from touchline.offline.spend.reading import read_spend
from touchline.offline.tables.project import project_files
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)


class WatchedCampaigns:
    def __init__(self, settings: Settings) -> None:
        """Raises TouchlineError if the files cannot be read."""
        self._settings = settings
        self._versions: object = None
        self._campaigns: Sequence[Campaign] = []
        self._read()

    def __call__(self) -> Sequence[Campaign]:
        try:
            self._read()
        except (TouchlineError, OSError) as problem:  # a download may be half written
            log.warning("the campaigns stay as they were: %s", problem)
        return self._campaigns

    def _read(self) -> None:
        files = project_files(self._settings, "spend")
        if (versions := [(each, each.stat().st_mtime_ns) for each in files]) != self._versions:
            self._versions = versions
            self._campaigns = read_spend(files, self._settings).campaigns
