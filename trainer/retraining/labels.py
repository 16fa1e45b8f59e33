"""What a gallery knows of who is who."""

import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from edge.register.exclusions import TOGETHER_S
from edge.register.review import WORTH_ASKING
from edge.store.gallery import Gallery
from edge.store.packing import StoredCrop

# Tracks that an operator or AIS has vouched for come first, and then the latest.
_TRACKS = """
    SELECT track_id, coalesce(sightings.vessel_id, views.vessel_id) AS vessel_id, verdict, confirmed, sightings.mmsi,
           run, camera, first_s, last_s, json_extract(data, '$.file') AS file, candidates, doubted,
           EXISTS (SELECT 1 FROM alerts WHERE alerts.track_id = kept.track_id AND kind = 'other_hull') AS other_hull
    FROM (SELECT track_id FROM evidence UNION SELECT track_id FROM views) AS kept
    LEFT JOIN sightings USING (track_id) LEFT JOIN views USING (track_id) LEFT JOIN evidence USING (track_id)
    ORDER BY coalesce(confirmed OR sightings.mmsi NOT NULL, 1) DESC, last_at DESC, track_id LIMIT ?
"""


@dataclass(frozen=True)
class Labels:
    """Tracks with one label are one vessel. Those with two are taken for two, unless that is `open` to doubt."""

    tracks: list[str]
    crops: list[list[StoredCrop]]
    vessel: NDArray[np.int64]  # [tracks]
    open: NDArray[np.bool_]  # [vessels, vessels]
    apart: NDArray[np.bool_]  # the same: known to be two

    @property
    def names(self) -> list[str]:
        """For each vessel, one that a later backup gives it too."""
        return [min(np.array(self.tracks)[self.vessel == one]) for one in range(len(self.open))]


def read_labels(gallery: Gallery, most_tracks: int) -> Labels:
    rows = [dict(row) for row in gallery.sql.execute(_TRACKS, (most_tracks,))]
    rows = sorted((row for row in rows if _crops(gallery, row["track_id"])), key=lambda row: row["track_id"])
    groups = DisjointSet(range(len(rows)))
    of_vessel, of_mmsi, in_view = defaultdict(list), defaultdict(list), defaultdict(list)
    for number, row in enumerate(rows):
        if row["vessel_id"] and not (row["verdict"] == "matched" and row["doubted"] is not None):
            of_vessel[row["vessel_id"]].append(number)
        of_mmsi[row["mmsi"]].append(number)
        in_view[row["run"], row["camera"]].append(number)
    together = {
        (first, second)
        for (run, _), numbers in in_view.items()
        if run
        for first, second in combinations(numbers, 2)
        if _in_view_together(rows[first], rows[second])
    }
    # An MMSI that has come with two hulls says nothing.
    trusted = [
        numbers
        for mmsi, numbers in of_mmsi.items()
        if mmsi
        and not any(rows[one]["other_hull"] for one in numbers)
        and together.isdisjoint(combinations(numbers, 2))
    ]
    for numbers in trusted:
        for number in numbers:
            groups.merge(numbers[0], number)
    for numbers in of_vessel.values():  # where AIS tells a vessel's tracks apart, the daemon's match is not believed
        if len({rows[one]["mmsi"] for one in numbers} - {None}) <= 1:
            for number in numbers:
                groups.merge(numbers[0], number)
    roots, vessel = np.unique([groups[number] for number in range(len(rows))], return_inverse=True)

    doubt, apart = np.zeros((2, len(roots), len(roots)), bool)
    for number, row in enumerate(rows):
        unanswered = [] if row["confirmed"] else json.loads(row["candidates"] or "[]")[row["doubted"] or 0 :]
        likely = [one["vessel_id"] for one in unanswered if one["probability"] >= WORTH_ASKING] + [row["vessel_id"]]
        for other in filter(None, map(gallery.vessel, likely)):
            doubt[vessel[number], vessel[of_vessel.get(other.id, [])]] = True
    for first, second in together:
        apart[vessel[first], vessel[second]] = True
    for vessel_id, numbers in of_vessel.items():
        for other_id in gallery.apart_from(vessel_id):
            apart[np.ix_(vessel[numbers], vessel[of_vessel.get(other_id, [])])] = True
    transmitters = vessel[[numbers[0] for numbers in trusted]]
    apart[np.ix_(transmitters, transmitters)] = True
    others, tracks = ~np.eye(len(roots), dtype=bool), [row["track_id"] for row in rows]
    apart = (apart | apart.T) & others
    return Labels(tracks, [_crops(gallery, one) for one in tracks], vessel, (doubt | doubt.T) & others & ~apart, apart)


def _in_view_together(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Of two tracks of one run and one camera. Those of one snapshot last no time, and have the same file."""
    times = {one[end] for one in (first, second) for end in ("first_s", "last_s")}
    overlap_s = min(first["last_s"], second["last_s"]) - max(first["first_s"], second["first_s"])
    return bool(overlap_s > TOGETHER_S or (len(times) == 1 and first["file"] == second["file"]))


def _crops(gallery: Gallery, track_id: str) -> list[StoredCrop]:
    return gallery.views.crops(track_id) or gallery.evidence.crops(track_id)
