"""The campaigns that ad platforms' exports list, by which a visit finds its spend."""

from typing import NamedTuple


class Campaign(NamedTuple):
    platform: str  # google, microsoft, meta, tiktok, linkedin or campaign_manager; "" if unknown
    id: str
    name: str
    channel: str  # where its spend counts
