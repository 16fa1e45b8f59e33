"""Keeps glibc's allocator from holding memory that the daemon has freed. Other systems are left as they are."""

import ctypes
import platform

M_ARENA_MAX = -8


def limit_arenas(count: int) -> None:
    """Call before the cameras' threads start.

    By default there are eight arenas for each core. What a thread frees serves only those of its own arena, so each
    would keep room for all the frames of its busiest moment.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, count)


def give_back_memory() -> None:
    """Loading a model and a rush of vessels both need much memory for a moment, which glibc would keep for good."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
