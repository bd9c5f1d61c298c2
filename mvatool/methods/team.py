"""Threads that run one kernel together."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class Team(ThreadPoolExecutor):
    """Use it in a `with` block, which ends its threads."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = size

    def together[Result](self, work: Callable[[int], Result]) -> list[Result]:
        """`work(rank)` for every rank, all at the same time."""
        if self.size == 1:
            return [work(0)]

        # The members wait for each other, so none may be left unstarted, not even by Ctrl-C: that
        # only ever interrupts the main thread, and here the pool's first thread starts the rest.
        def lead() -> list[Result]:
            others = [self.submit(work, rank) for rank in range(1, self.size)]
            return [work(0), *(other.result() for other in others)]

        return self.submit(lead).result()
