"""The `hullprint read` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import AsJson, Config
from edge.core.printing import printable


def read(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...")], as_json: AsJson = False, config: Config = None
) -> None:
    """Read the names and numbers in pictures of vessels."""
    import numpy as np

    from edge.app.models import Models
    from edge.core.boxes import rounded
    from edge.core.pictures import read_picture
    from edge.core.settings import read_site

    reader = Models(read_site(config, {}, [])).reader
    for image in images:
        picture = read_picture(Path(image))
        texts = [
            {
                "text": line.reading.shown,
                "score": round(line.reading.score, 4),
                "box": rounded((line.box.bounds() / np.tile(picture.shape[1::-1], 2)).clip(0, 1)),
                "kind": line.reading.kind,
            }
            for line in sorted(reader.read_still(picture), key=lambda line: -line.reading.score)
        ]
        rows = (f"  {one['score']:.2f}  {printable(str(one['text']))}  ({one['kind']})" for one in texts)
        table = "\n".join([f"{image}: {len(texts)} read", *rows])
        print(json.dumps({"image": image, "texts": texts}) if as_json else table, flush=True)
