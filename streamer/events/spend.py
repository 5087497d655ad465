"""Whose money a `spend` event is, and which export it came from."""

from functools import lru_cache
from typing import NamedTuple

import msgspec


class Payer(NamedTuple):
    """What is not known is empty, or 0."""

    platform: str = ""
    account: str = ""
    exported_at: int = 0
    report: str = ""  # tells apart the files of one export

    @property
    def is_export(self) -> bool:
        """Whether it holds all that its owner spent on each of its days."""
        return bool(self.exported_at and (self.platform or self.account))

    def may_share_owner(self, other: Payer) -> bool:
        pairs = (self.platform, other.platform), (self.account, other.account)
        return all(own == theirs or not (own and theirs) for own, theirs in pairs)


def payer_name(payer: Payer) -> str:
    """As an event's `refers_to` and the totals hold it."""
    return msgspec.json.encode(payer).decode() if any(payer) else ""


@lru_cache(maxsize=4096)
def payer_named(name: str) -> Payer:
    return msgspec.json.decode(name, type=Payer) if name else Payer()
