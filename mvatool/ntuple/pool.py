"""The threads that read and process one ntuple."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice


class Pool(ThreadPoolExecutor):
    """All stages of the work share one, so that together they stay within the batch slot."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._ahead = threads

    def in_order[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """A lazy `map`, which works only one item ahead for each thread."""
        rest = iter(items)
        first = list(islice(rest, min(self._ahead, 2)))
        is_parallel = len(first) > 1
        items = chain((first.pop(0) for _ in range(len(first))), rest)  # which then frees them
        if not is_parallel:
            yield from map(function, items)
            return
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self.submit(function, item))
            if len(pending) > self._ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
