"""The weights of pretrained trunks. They are not in the bundle, but downloaded once or read from a folder."""

import hashlib
import logging
import os
from pathlib import Path

from edge.core.errors import HullprintError
from edge.core.settings_file import Strict

log = logging.getLogger(__name__)

WEIGHTS_FILE = "model.safetensors"
FOLDER_VARIABLE = "HULLPRINT_TRUNK"


def checksum(path: Path) -> str:
    with path.open("rb") as stored:
        return hashlib.file_digest(stored, "sha256").hexdigest()


class HubWeights(Strict):
    repository: str
    revision: str
    sha256: str

    def fetch(self, folder: Path | None = None) -> Path:
        """The checked weights file. The network is used only if it is neither in `folder` nor cached."""
        named = folder or os.environ.get(FOLDER_VARIABLE)
        path = self._in_folder(Path(named)) if named else self._from_hub()
        if checksum(path) != self.sha256:
            raise HullprintError(f"{path} is not the expected {self.repository}", "Delete it, and download it again.")
        return path

    def _in_folder(self, folder: Path) -> Path:
        for path in (folder / self.repository / WEIGHTS_FILE, folder / WEIGHTS_FILE):
            if path.is_file():
                return path
        raise HullprintError(f"{folder} holds no {WEIGHTS_FILE}", f"Copy it there from {self._page}.")

    def _from_hub(self) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(self.repository, WEIGHTS_FILE, revision=self.revision), str):
            return Path(cached)
        log.info("Downloading %s, once", self.repository)
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            return Path(hf_hub_download(self.repository, WEIGHTS_FILE, revision=self.revision))
        except Exception as error:  # the hub client also raises the errors of its HTTP library
            raise HullprintError(
                f"{self.repository} could not be downloaded ({type(error).__name__})",
                f"Check the connection, or copy {WEIGHTS_FILE} from {self._page} into a folder"
                f" and name that in {FOLDER_VARIABLE}.",
            ) from None

    @property
    def _page(self) -> str:
        return f"https://huggingface.co/{self.repository}"
