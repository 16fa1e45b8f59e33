"""The placement check's findings as lines of text."""

from edge.cli.placement.watch import CameraView
from edge.passages.placement import Findings, advice

MANUAL = "docs/setup.md"


def described(view: CameraView, findings: Findings, smallest_px: int) -> list[str]:
    """A summary, and then a line of advice for each problem."""
    period = f"{view.watched:.0f} {'snapshots' if view.is_snapshots else 's'}"
    if findings.width_px:
        narrowest, median, widest = findings.width_px
        share = findings.identifiable / findings.vessels
        widths = f"{median} px wide" if narrowest == widest else f"{narrowest} to {widest} px wide, median {median}"
        counts = f"{findings.identifiable} of {findings.vessels}"
        lines = [f"{counts} tracks in {period} can be identified ({share:.0%}); {widths}"]
    else:
        lines = [f"no vessel in {period}", "If the camera looks at water, watch for longer with --watch SECONDS."]
    for reason, words in advice(view.tracks, smallest_px).items():
        lines.append(f"{findings.reasons[reason]} {reason}: {words}")
    if findings.not_vessels:
        lines.append(f"{findings.not_vessels} other tracks are not vessels, and get no id.")
    if findings.masks:
        lines.append(
            f"Suggested, after a look at the picture: masks: {[list(map(list, one)) for one in findings.masks]}"
        )
    if not findings.is_good:
        lines.append(f"See {MANUAL}.")
    return lines
