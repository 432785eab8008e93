"""Times calls that only queue their work."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

#: A call that takes this long is timed once.
LONG = 0.02


def seconds(call: Callable[[], Any], wait: Callable[[Any], Any]) -> float:
    """Return the median time of a call, given what waits for its results.

    Short calls are queued for about 5 ms, so that the GPU does not wait for Python between them.
    """

    def queued(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            found = call()
        wait(found)
        return (time.perf_counter() - start) / calls

    queued(1)
    first = queued(1)
    if first > LONG:
        return first
    return statistics.median(queued(math.ceil(5e-3 / first)) for _ in range(3))
