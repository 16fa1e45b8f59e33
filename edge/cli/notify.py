"""The command `notify`."""

from typing import Annotated

import typer

from edge.cli.options import Config
from edge.core.errors import HullprintError


def notify(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, all of them.")] = None,
    config: Config = None,
) -> None:
    """Send a test message, with a picture, to the destinations under `notify` in the settings."""
    from edge.core.settings import read_site
    from edge.notify.destination import Destination
    from edge.notify.message import trial_message

    site = read_site(config, {}, [])
    known = [one.name for one in site.notify]
    if not known:
        raise HullprintError("The settings have no `notify`", "Give --config, and see docs/notifications.md.")
    if unknown := set(names or ()) - set(known):
        raise HullprintError(f"There is no destination {min(unknown)!r}", f"Give one of: {', '.join(known)}.")
    failed = False
    for destination in [Destination(one) for one in site.notify if one.name in (names or known)]:
        failure = destination.send(trial_message(site.node))
        print(f"failed  {destination.name}: {failure}" if failure else f"sent    {destination.name}", flush=True)
        failed |= bool(failure)
    raise typer.Exit(int(failed))
