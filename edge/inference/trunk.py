"""The weights of pretrained trunks. They are not in the bundle, but downloaded once or read from a folder."""

import hashlib
import os
from pathlib import Path

from edge.core.errors import HullprintError
from edge.core.settings_file import Strict
from edge.inference.hub import download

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
        remedy = (
            f"Check the connection, or copy {WEIGHTS_FILE} from {self._page} into a folder"
            f" and name that in {FOLDER_VARIABLE}."
        )
        return download(self.repository, self.revision, WEIGHTS_FILE, remedy)

    @property
    def _page(self) -> str:
        return f"https://huggingface.co/{self.repository}"
