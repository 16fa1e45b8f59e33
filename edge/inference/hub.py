"""Downloads a file from the model hub, once."""

import logging
import os
from pathlib import Path

from edge.core.errors import HullprintError

log = logging.getLogger(__name__)


def download(repository: str, revision: str, name: str, remedy: str) -> Path:
    """The network is used only if the file is not cached."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
        return Path(cached)
    log.info("Downloading %s, once", repository)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the hub client also raises the errors of its HTTP library
        raise HullprintError(f"{repository} could not be downloaded ({type(error).__name__})", remedy) from None
