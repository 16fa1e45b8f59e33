"""Judges identity events by who really passed."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy as np

from edge.cli.evaluate.labels import Mark
from edge.cli.evaluate.replay import Replay
from edge.core.boxes import overlap
from edge.core.events import TYPE_PREFIX

AWAY_S = 30  # a vessel that is out of a camera's view for longer has come back
ON_VESSEL = 0.2  # the overlap from which an event's box counts for a label
CLEAR_OF_SIDE = 0.01

Figures = dict[str, float | None]


@dataclass
class Announcements:
    """One track's."""

    camera: str
    reports: list[dict[str, Any]] = field(default_factory=list)  # the data of all its events
    identities: list[str | None] = field(default_factory=list)
    named_s: float | None = None


@dataclass(eq=False)
class LabelledPassage:
    vessel: str
    first_s: float
    last_s: float
    whole_s: float | None = None  # when the hull was first clear of both sides of the frame
    tracks: list[Announcements] = field(default_factory=list)


def score_passes(labels: dict[str, list[Mark]], seen: Replay) -> Figures:
    passages, present = _passages(labels, seen)
    ghosts = 0
    for track in announcements(seen.events):
        votes: dict[LabelledPassage, float] = defaultdict(float)
        for report in track.reports:
            frame = bisect_left(seen.cameras[track.camera].times_s, report["stream_s"] - 1e-3)
            for passage, mark in present[track.camera, frame]:
                if (fit := float(overlap(mark.box[None], np.array([report["box"]]))[0, 0])) >= ON_VESSEL:
                    votes[passage] += fit
        if votes:
            max(votes, key=votes.__getitem__).tracks.append(track)
        else:
            ghosts += track.named_s is not None

    followed = [one for one in passages if one.tracks]
    outcomes = count_outcomes(passages)
    waits = [
        min(named) - one.whole_s
        for one in followed
        if one.whole_s is not None and (named := [track.named_s for track in one.tracks if track.named_s is not None])
    ]
    right, returns = outcomes["whole right"] + outcomes["partial right"], outcomes["whole"] + outcomes["partial"]
    return {
        "passes": len(passages),
        "tracked": ratio(len(followed), len(passages)),
        "tracks_per_pass": ratio(sum(len(one.tracks) for one in followed), len(followed)),
        "ghost_identities": ghosts,
        "median_wait_s": round(median(waits), 1) if waits else None,
        "returns": returns,
        "wrong_matches": outcomes["wrong"],
        "precision": ratio(right, right + outcomes["wrong"]),
        "recall": ratio(right, returns),
        "recall_whole": ratio(outcomes["whole right"], outcomes["whole"]),
        "recall_partial": ratio(outcomes["partial right"], outcomes["partial"]),
    }


def ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 3) if whole else None


def _passages(
    labels: dict[str, list[Mark]], seen: Replay
) -> tuple[list[LabelledPassage], dict[tuple[str, int], list[tuple[LabelledPassage, Mark]]]]:
    """In order of arrival; and who is in each frame of each camera."""
    passages, present = [], defaultdict(list)
    for camera, marks in labels.items():
        times_s = seen.cameras[camera].times_s
        latest: dict[str, LabelledPassage] = {}
        for mark in sorted((one for one in marks if one.frame < len(times_s)), key=lambda one: one.frame):
            now_s = times_s[mark.frame]
            if not (passage := latest.get(mark.name)) or now_s - passage.last_s > AWAY_S:
                passages.append(passage := LabelledPassage(mark.name, now_s, now_s))
            latest[mark.name], passage.last_s = passage, now_s
            if passage.whole_s is None and mark.box[0] > CLEAR_OF_SIDE and mark.box[2] < 1 - CLEAR_OF_SIDE:
                passage.whole_s = now_s
            present[camera, mark.frame].append((passage, mark))
    return sorted(passages, key=lambda one: one.first_s), present


def announcements(events: list[dict[str, Any]]) -> list[Announcements]:
    """Read backwards first, so that every id is the one that its merges lead to."""
    final: dict[str | None, str] = {}
    for data in (event["data"] for event in reversed(events) if event["type"] == f"{TYPE_PREFIX}vessel.merged"):
        final[data["from_vessel_id"]] = final.get(data["vessel_id"], data["vessel_id"])
    tracks: dict[str, Announcements] = {}
    for event in events:
        if "track_id" in (data := event["data"]):
            track = tracks.setdefault(data["track_id"], Announcements(data["camera"]))
            track.reports.append(data)
            if event["type"].startswith(f"{TYPE_PREFIX}identity."):
                track.identities.append(final.get(data["vessel_id"], data["vessel_id"]))
                if data["vessel_id"] and track.named_s is None:
                    track.named_s = data["stream_s"]
    return list(tracks.values())


def count_outcomes(passages: list[LabelledPassage]) -> Counter[str]:
    """An id belongs to the first vessel that gets it. A wrong one counts even if it is taken back."""
    outcomes: Counter[str] = Counter()
    holder: dict[str | None, str] = {}
    known_whole: dict[str, bool] = {}
    for passage in passages:
        said = {one for track in passage.tracks for one in track.identities if one}
        last_said = {holder.get(track.identities[-1]) for track in passage.tracks if track.identities}
        stolen = bool({holder.setdefault(one, passage.vessel) for one in said} - {passage.vessel})
        outcomes["wrong"] += stolen
        whole = passage.whole_s is not None
        if passage.vessel in known_whole:
            kind = "whole" if whole and known_whole[passage.vessel] else "partial"
            outcomes[kind] += 1
            outcomes[f"{kind} right"] += passage.vessel in last_said and not stolen
        known_whole[passage.vessel] = whole or known_whole.get(passage.vessel, False)
    return outcomes
