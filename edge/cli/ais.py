"""The commands `hullprint ais` and `hullprint pose`."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import AsJson, Config, State
from edge.core.errors import HullprintError
from edge.core.printing import printable

log = logging.getLogger(__name__)

_ROW = "{time:24}  {mmsi:>9}  {type:>4}  {latitude:>10}  {longitude:>11}  {speed_kn:>8}  {course:>6}  {name}"


def ais(
    source: Annotated[str, typer.Argument(help="tcp://HOST:PORT, udp://HOST:PORT, or a file of NMEA, JSON or CSV.")],
    as_json: AsJson = False,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How a CSV file writes a date such as 01/02/2026.")
    ] = None,
) -> None:
    """Show what an AIS feed holds: a line for each message."""
    from edge.ais.nmea import Decoder
    from edge.ais.sources import messages_from

    decoder = Decoder()
    stations = set()
    count = 0
    try:
        for count, message in enumerate(messages_from(source, decoder, day_first), 1):
            record = message.as_record()
            if count == 1 and not as_json:
                print(_ROW.format(**{name: name for name in record}))
            shown = json.dumps(record) if as_json else _ROW.format(**{key: printable(record[key]) for key in record})
            print(shown, flush=True)
            stations.add(message.mmsi)
    except KeyboardInterrupt:
        pass
    log.info("%d messages from %d stations; %d bad lines", count, len(stations), decoder.bad_lines)


def pose(
    camera: Annotated[str, typer.Argument(help="A camera whose settings have a `pose` to start from.")],
    config: Config = None,
    points: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="CSV of x, y, latitude and longitude."),
    ] = None,
    size: Annotated[
        str, typer.Option(metavar="WxH", help="The size of the picture that the points were marked in.")
    ] = "",
    state: State = None,
    as_json: AsJson = False,
) -> None:
    """Fit a camera's pose to marked points, or else to the traffic that it has matched, and report the error."""
    import yaml

    from edge.ais.landmarks import fit_pose, read_marked_points
    from edge.app.state_folder import open_to_read
    from edge.core.settings import read_site
    from edge.store.landmarks import load_landmarks

    site = read_site(config, {"state": state}, [])
    if not (guess := next((one.pose for one in site.cameras if one.name == camera), None)):
        raise HullprintError(f"The settings give no pose for {camera!r}", "Give its position, and guess the rest.")
    if points:
        landmarks = read_marked_points(points, size)
    else:
        with open_to_read(site.state) as connection:
            landmarks = load_landmarks(connection, camera)
    fit = fit_pose(guess, landmarks)
    fitted = fit.pose.model_dump(mode="json", exclude_defaults=True)
    if as_json:
        return print(json.dumps({"pose": fitted} | {name: getattr(fit, name) for name in fit._fields[1:]}))
    print(f"# {fit.points} points lie {fit.error:.2f}° from their places, the worst {fit.worst:.2f}°.")
    print(f"# With the pose of the settings, {fit.error_before:.2f}°.")
    print(yaml.safe_dump({"pose": fitted}, sort_keys=False), end="")
