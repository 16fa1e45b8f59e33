"""The options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A site's settings, in YAML.")]
State = Annotated[Path | None, typer.Option(metavar="DIR", help="Where the gallery and the outbox are kept.")]
BundleFolder = Annotated[Path | None, typer.Option(metavar="DIR", help="A model bundle, instead of the starter.")]
Shared = Annotated[str | None, typer.Option("--gallery", metavar="URL", help="A shared gallery: postgresql://HOST/DB.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="2026-06-30, 2026-06-30T14:00, today or yesterday; local time."),
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="A date includes that whole day.")]
Semicolons = Annotated[bool, typer.Option("--semicolons", help="CSV with semicolons and decimal commas.")]
