"""Which of the campaigns that have spend a visit came from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.channel_groups import is_ad
from touchline.streamer.formats.platforms import PLATFORMS, platform_of
from touchline.streamer.formats.reading import plain
from touchline.streamer.formats.tags import Tags


class CampaignIndex:
    def __init__(self, campaigns: Iterable[Campaign]) -> None:
        self._by_id: dict[str, list[Campaign]] = defaultdict(list)
        self._by_name: dict[str, list[Campaign]] = defaultdict(list)
        for campaign in sorted(set(campaigns)):
            if campaign.id:
                self._by_id[campaign.id].append(campaign)
            if campaign.name:
                self._by_name[plain(campaign.name)].append(campaign)

    def find(self, tags: Tags, channel: str) -> Campaign | None:
        """`channel` is the visit's by its tags alone. It settles a tie between namesakes."""
        for found in self._candidates(tags, channel):
            found = [each for each in found if each.channel == channel] or found
            if found and len({each.channel for each in found}) == 1:
                return found[-1]
        return None

    def _candidates(self, tags: Tags, channel: str) -> Iterator[list[Campaign]]:
        """From the surest match to the least."""
        platform, is_paid = platform_of(tags.source), is_ad(tags.medium)
        # Campaign Manager counts ads that other sites show.
        platforms = [platform] if platform else []
        if tags.click_id == "dclid" or (channel == "Display" and not platform):
            platforms.insert(0, "campaign_manager")

        def is_theirs(campaign: Campaign) -> bool:
            if campaign.platform:
                return campaign.platform in platforms
            # Where spend names no platform, its channel must suit the visit's.
            return (
                any(campaign.channel in PLATFORMS[name].channels for name in platforms)
                or (platform and platform_of(campaign.channel.lower()) == platform)
                or plain(campaign.channel) in (plain(channel), plain(tags.source))
            )

        for id_ in (tags.campaign_id, tags.campaign):  # links often have the id for a name
            found = self._by_id.get(id_, ())
            yield [each for each in found if is_theirs(each) or (is_paid and not platform)]
        # Newsletters and unpaid posts share their names with ads.
        named = self._by_name.get(plain(tags.campaign), ())
        named = [
            each for each in named if (is_theirs(each) if is_paid else each.channel == channel)
        ]
        yield [each for each in named if each.name == tags.campaign]
        yield named
