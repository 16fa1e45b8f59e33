"""Reads training pictures, with a cache because each is read many times."""

import logging
from functools import lru_cache
from pathlib import Path

from edge.core.errors import HullprintError
from edge.core.pictures import Picture, read_picture
from edge.core.scaling import no_wider_than

log = logging.getLogger(__name__)

WIDEST_PX = 1280


@lru_cache(maxsize=1536)
def cached_picture(path: Path, mode: str = "RGB") -> Picture:
    """The result is shared between callers, so never change it in place."""
    return no_wider_than(read_picture(path, mode), WIDEST_PX)


def is_readable(path: Path) -> bool:
    """Log a warning for a damaged picture, so that the run can continue without it."""
    try:
        read_picture(path)
    except HullprintError as error:
        log.warning("Skipped: %s", error.args[0])
        return False
    return True
