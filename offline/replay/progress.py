"""Progress bars on standard error, shown only on a terminal."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress


@contextmanager
def progress_bar(action: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task(escape(action), total=total)
        yield lambda amount: bars.advance(task, amount)


@contextmanager
def progress_lines(action: str) -> Iterator[Callable[[str], None]]:
    """Yields a function to call with each line of news, which labels a bar or is logged."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield logging.getLogger(__name__).info
        return
    with Progress(console=console, transient=True) as bars:
        task = bars.add_task(escape(action), total=None)
        yield lambda line: bars.update(task, description=escape(line))
