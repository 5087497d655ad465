"""All that happened in a world with campaigns and spend, causes included. Times are in days."""

from dataclasses import dataclass

from touchline.offline.simulation.arrays import Floats, Indexes
from touchline.offline.simulation.response import Response

ORGANIC = -1  # the cause of an order that no ad caused


@dataclass(frozen=True)
class Contacts:
    user: Indexes
    time: Floats
    source: Indexes  # a campaign, or after those an unpaid channel
    type: str
    cost: Floats | None = None


@dataclass(frozen=True)
class Sales:
    user: Indexes
    time: Floats
    value: Floats
    cause: Indexes  # a campaign, or ORGANIC
    last_touch: Indexes  # a source, or ORGANIC if there is none


@dataclass(frozen=True)
class Outcome:
    campaigns: tuple[tuple[str, str], ...]  # the channel and name of each
    unpaid: tuple[str, ...]
    contacts: Contacts
    sales: Sales
    spend: Floats  # [campaign, day]; logged as lumps unless the contacts carry it as their cost
    responses: tuple[Response, ...]
    sale: range | None = None  # its days
