"""Why a machine's NVIDIA GPU may not answer. This needs none of NVIDIA's packages."""

import ctypes
import os
import sys
from pathlib import Path

DEVICE_FILES = ("nvidia*", "nvmap", "dri/renderD*")  # from JetPack 6 on, CUDA opens the render node too


def has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def access_advice(devices: Path = Path("/dev")) -> str:
    """Words to append to a reason. Empty if this user may open every device file."""
    for path in (one for pattern in DEVICE_FILES for one in sorted(devices.glob(pattern))):
        if not (path.is_dir() or os.access(path, os.R_OK | os.W_OK)):
            return f". This user may not open {path}: add it to that file's group, number {path.stat().st_gid}"
    return ""
