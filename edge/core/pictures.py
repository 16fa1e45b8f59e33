"""Still pictures. Every picture in Hullprint is an array of RGB bytes: [height, width, 3]."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from natsort import natsorted, ns
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from edge.core.errors import HullprintError

Picture = NDArray[np.uint8]
Floats = NDArray[np.floating]

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".hif", ".avif"}
)
UPLOAD_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF", "HEIF")
FORMAT_NAMES = "JPEG, PNG, WebP, HEIC, AVIF, BMP or TIFF"
JPEG_END = b"\xff\xd9"
JPEG_FILLER = 128  # the grey that the decoder gives to the blocks for which it has no data

register_heif_opener()


def is_picture(path: Path) -> bool:
    # Dot files include the `._name.jpg` companions that macOS leaves on other file systems.
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".") and path.is_file()


def as_jpeg(picture: Picture, quality: int = 90) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)  # NumPy would take twice as long as the encoding
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def read_picture(source: Path | IO[bytes], mode: str = "RGB", most_pixels: float = float("inf")) -> Picture:
    """Read a picture in Pillow's `mode`, and turn it upright as its EXIF data says."""
    path = source if isinstance(source, Path) else "The upload"
    formats = None if isinstance(source, Path) else UPLOAD_FORMATS
    try:
        with Image.open(source, formats=formats) as stored:
            if stored.width * stored.height > most_pixels:
                raise HullprintError(f"{path} has over {most_pixels / 1e6:.0f} million pixels", "Give a smaller one.")
            upright = ImageOps.exif_transpose(_loaded(stored, source))
            if upright.mode.startswith("I;16"):  # Pillow would clip these to white
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert(mode))
    except FileNotFoundError:
        raise HullprintError(f"{path} does not exist", "Check the path.") from None
    except UnidentifiedImageError:
        raise HullprintError(f"{path} is not a picture", f"Give a {FORMAT_NAMES} file.") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise HullprintError(f"{path} cannot be read: {error}", "Replace it with a sound copy.") from None


def _loaded(stored: Image.Image, source: Path | IO[bytes]) -> Image.Image:
    """Some cameras leave out a JPEG's end marker. Such a picture is whole if its last block has data."""
    try:
        stored.load()
    except OSError:
        if stored.format != "JPEG" or stored.info.get("progressive"):
            raise
        if not isinstance(source, Path):
            source.seek(0)
        ended = Image.open(io.BytesIO((source.read_bytes() if isinstance(source, Path) else source.read()) + JPEG_END))
        if np.all(np.equal(ended.getpixel((ended.width - 1, ended.height - 1)) or 0, JPEG_FILLER)):
            raise
        return ended
    return stored


def in_name_order(paths: Iterable[Path]) -> list[Path]:
    """Natural order: `frame9` comes before `frame10`."""
    return natsorted(paths, alg=ns.PATH | ns.IGNORECASE)
