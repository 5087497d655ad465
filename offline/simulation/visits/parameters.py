"""What such a shop is made of. Each seed draws its own true figures from the ranges."""

from dataclasses import dataclass
from typing import ClassVar

from touchline.offline.simulation.arrays import Range


@dataclass(frozen=True)
class Prospecting:
    """A campaign that brings new people. A response is a click, or a visit that shows no ad."""

    channel: str
    name: str
    budget: Range  # the whole spend, over the world's `users`
    cost: Range  # of a response, on a usual day
    incrementality: Range  # the share of its first clicks that would not have come anyway
    unseen: Range  # the share of those it brings who do not click
    delay: Range  # the mean days until they come
    quality: Range  # how readily those it brings buy, against those who come by themselves
    flights: bool = False  # weeks on the air, and weeks off


@dataclass(frozen=True)
class Harvesting:
    """A campaign that stands in the way of people who are coming already."""

    channel: str
    name: str
    catch: Range  # its share of the return visits that end in an order
    browsing: float  # its share of other return visits, over `catch`
    entry: float  # its share of first visits that follow no other ad's click, over `catch`
    incrementality: Range  # about the share of those orders that would have been lost without it
    cost: Range  # of a click, or with `commission` a share of the order's value
    commission: bool = False


@dataclass(frozen=True)
class VisitsWorld:
    logs: ClassVar[str] = "visits, daily spend"
    intent_visible: ClassVar[bool] = False

    description: str
    prospecting: tuple[Prospecting, ...]
    harvesting: tuple[Harvesting, ...]
    users: int = 170_000  # people who arrive during the history
    days: int = 182
    season: Range = (0.05, 0.18)  # the yearly swing of demand
    follows_demand: Range = (0, 0)  # budgets go as demand to this power
    flat_spend: bool = False
    lost_cookies: Range = (0.03, 0.1)  # the share of return visits that come under a new id
    ads_work: bool = True
