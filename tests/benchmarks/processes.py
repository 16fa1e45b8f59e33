"""What Linux says about a process, and the cores that it may use."""

import os
from contextlib import contextmanager
from pathlib import Path


def process_status(pid, field):
    """A number from /proc. Memory is in KiB."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0])


def processor_s(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def idle_s():
    """Of the cores that this process may use."""
    lines = dict(line.split(maxsplit=1) for line in Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(one) for core in os.sched_getaffinity(0) for one in lines[f"cpu{core}"].split()[3:5])
    return ticks / os.sysconf("SC_CLK_TCK")


@contextmanager
def on_cores(count):
    """Threads and processes that are started in the block keep to this many cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
