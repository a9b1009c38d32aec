"""Timing contenders in turns, so that a busy machine slows them all alike."""

import statistics
import time
import tracemalloc


def race(contenders, calls, rounds=15, summary=statistics.median):
    """The `summary` over rounds of each contender's mean seconds per call."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, function in contenders.items():
            function()  # Its memory and caches are cold after the others' turns.
            start = time.perf_counter()
            for _ in range(calls):
                function()
            times[name].append((time.perf_counter() - start) / calls)
    return {name: summary(values) for name, values in times.items()}


def report(title, times):
    """Print a table, with each time also as a multiple of the first."""
    first = next(iter(times.values()))
    print(f"\n| {title} | ms | ratio |\n|---|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds * 1e3:.3f} | {seconds / first:.2f} |")


def peak_megabytes(function, calls=1):
    tracemalloc.start()
    for _ in range(calls):
        function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
