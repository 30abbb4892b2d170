"""Times and peak memory, taken the same way for the extension and for its peers."""

import contextlib
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def best_time(work: Callable[[], object], runs: int = 5, seconds: float = 3) -> float:
    """The shortest of up to `runs` runs. No run starts after `seconds`."""
    times: list[float] = []
    while len(times) < runs and sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def with_peak_memory(pid: int | str, work: Callable[[], T]) -> tuple[T, int]:
    """Runs `work`, and adds how far the resident memory of process `pid` rose meanwhile, in bytes."""
    process = Path("/proc", str(pid))

    def peak() -> int:
        sizes = dict(re.findall(r"(\w+):\s*(\d+) kB", (process / "status").read_text()))
        # Pages of programs and libraries are shared, and only ever added.
        return (int(sizes["VmHWM"]) - int(sizes["RssFile"])) * 1024

    (process / "clear_refs").write_text("5")  # Resets the peak.
    before = peak()
    return work(), peak() - before


def sampled_private_memory(pid: int, work: Callable[[], object]) -> int:
    """How far the private memory of `pid` rose during `work`, sampled each millisecond, in bytes.

    For work that fills shared buffers, which the kernel's own peak would count.
    """

    def private() -> int:
        return int(re.findall(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[0]) * 1024

    before = peak = private()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(work)
        while not running.done():
            peak = max(peak, private())
            time.sleep(0.001)
        running.result()
    return peak - before


def apart(work: Callable[[], T]) -> T:
    """Runs `work` in a forked process, so that its memory and threads do not outlive it."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=lambda: writer.send(work()))
    process.start()
    writer.close()
    with contextlib.closing(reader):
        try:
            result: T = reader.recv()
        except EOFError:
            raise RuntimeError("the peer's process failed") from None
        finally:
            process.join()
    return result
