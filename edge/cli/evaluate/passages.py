"""Scores identity events against the labelled passages."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy as np

from edge.cli.evaluate.labels import NamedBox
from edge.cli.evaluate.replay import Replay
from edge.core.boxes import overlap
from edge.core.events import TYPE_PREFIX

AWAY_S = 30  # after a longer gap in a vessel's labels, a new passage starts
ON_VESSEL = 0.2  # the IoU from which an event's box counts for a label
CLEAR_OF_SIDE = 0.01

Figures = dict[str, float | None]


@dataclass
class TrackEvents:
    """What was published about one track."""

    camera: str
    events: list[dict[str, Any]] = field(default_factory=list)  # the data of all its events
    identities: list[str | None] = field(default_factory=list)
    named_s: float | None = None  # when it first got a vessel id


@dataclass(eq=False)
class LabelledPassage:
    vessel: str
    first_s: float
    last_s: float
    whole_s: float | None = None  # when the hull was first clear of both sides of the frame
    tracks: list[TrackEvents] = field(default_factory=list)


def score_passages(labels: dict[str, list[NamedBox]], replayed: Replay) -> Figures:
    passages, present = _passages(labels, replayed)
    unlabelled_identities = 0
    for track in events_by_track(replayed.events):
        votes: dict[LabelledPassage, float] = defaultdict(float)
        for event in track.events:
            frame = bisect_left(replayed.cameras[track.camera].times_s, event["stream_s"] - 1e-3)
            for passage, named_box in present[track.camera, frame]:
                if (iou := float(overlap(named_box.box[None], np.array([event["box"]]))[0, 0])) >= ON_VESSEL:
                    votes[passage] += iou
        if votes:
            max(votes, key=votes.__getitem__).tracks.append(track)
        else:
            unlabelled_identities += track.named_s is not None

    tracked = [one for one in passages if one.tracks]
    outcomes = count_outcomes(passages)
    waits = [
        min(named) - one.whole_s
        for one in tracked
        if one.whole_s is not None and (named := [track.named_s for track in one.tracks if track.named_s is not None])
    ]
    right = outcomes["whole right"] + outcomes["partial right"]
    returns = outcomes["whole"] + outcomes["partial"]
    return {
        "passes": len(passages),
        "tracked": ratio(len(tracked), len(passages)),
        "tracks_per_pass": ratio(sum(len(one.tracks) for one in tracked), len(tracked)),
        "ghost_identities": unlabelled_identities,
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
    labels: dict[str, list[NamedBox]], replayed: Replay
) -> tuple[list[LabelledPassage], dict[tuple[str, int], list[tuple[LabelledPassage, NamedBox]]]]:
    """The passages in order of arrival, and the labels in each frame by (camera, frame)."""
    passages = []
    present = defaultdict(list)
    for camera, named_boxes in labels.items():
        times_s = replayed.cameras[camera].times_s
        latest: dict[str, LabelledPassage] = {}
        for named_box in sorted((one for one in named_boxes if one.frame < len(times_s)), key=lambda one: one.frame):
            now_s = times_s[named_box.frame]
            passage = latest.get(named_box.name)
            if not passage or now_s - passage.last_s > AWAY_S:
                passage = LabelledPassage(named_box.name, now_s, now_s)
                passages.append(passage)
            latest[named_box.name] = passage
            passage.last_s = now_s
            if passage.whole_s is None and named_box.box[0] > CLEAR_OF_SIDE and named_box.box[2] < 1 - CLEAR_OF_SIDE:
                passage.whole_s = now_s
            present[camera, named_box.frame].append((passage, named_box))
    return sorted(passages, key=lambda one: one.first_s), present


def events_by_track(events: list[dict[str, Any]]) -> list[TrackEvents]:
    """Group events by track. A vessel id that was later merged is replaced by the id that remains."""
    final: dict[str | None, str] = {}
    for data in (event["data"] for event in reversed(events) if event["type"] == f"{TYPE_PREFIX}vessel.merged"):
        final[data["from_vessel_id"]] = final.get(data["vessel_id"], data["vessel_id"])
    tracks: dict[str, TrackEvents] = {}
    for event in events:
        if "track_id" in (data := event["data"]):
            track = tracks.setdefault(data["track_id"], TrackEvents(data["camera"]))
            track.events.append(data)
            if event["type"].startswith(f"{TYPE_PREFIX}identity."):
                track.identities.append(final.get(data["vessel_id"], data["vessel_id"]))
                if data["vessel_id"] and track.named_s is None:
                    track.named_s = data["stream_s"]
    return list(tracks.values())


def count_outcomes(passages: list[LabelledPassage]) -> Counter[str]:
    """An id belongs to the first vessel that gets it. Giving it to another is a wrong match, even if corrected."""
    outcomes: Counter[str] = Counter()
    owner: dict[str | None, str] = {}
    known_whole: dict[str, bool] = {}
    for passage in passages:
        given_ids = {one for track in passage.tracks for one in track.identities if one}
        final_owners = {owner.get(track.identities[-1]) for track in passage.tracks if track.identities}
        is_wrong = bool({owner.setdefault(one, passage.vessel) for one in given_ids} - {passage.vessel})
        outcomes["wrong"] += is_wrong
        whole = passage.whole_s is not None
        if passage.vessel in known_whole:
            kind = "whole" if whole and known_whole[passage.vessel] else "partial"
            outcomes[kind] += 1
            outcomes[f"{kind} right"] += passage.vessel in final_owners and not is_wrong
        known_whole[passage.vessel] = whole or known_whole.get(passage.vessel, False)
    return outcomes
