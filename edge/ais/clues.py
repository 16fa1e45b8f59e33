"""What AIS says about who a track is. An MMSI is evidence about a vessel, and never its key."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge.ais import landmarks
from edge.ais.association import Association
from edge.ais.receiver import Receiver
from edge.ais.traffic import Traffic, Transmitter
from edge.core.assertions import Claim
from edge.core.events import Transmission
from edge.core.frame import Frame
from edge.core.settings import CameraSettings, Site
from edge.passages.hooks import ClueSource, PassageListener
from edge.passages.passage import Passage
from edge.register.alerting import raise_alert
from edge.reid.known import Clues
from edge.reid.scorer import Appearance
from edge.store.gallery import Gallery
from edge.store.landmarks import Landmark, save_landmarks
from edge.store.tracks import Track

SAME_HULL = math.log(9)  # the odds that an MMSI comes with the hull that it came with before
ELSEWHERE = math.log(0.05)  # what is left of a vessel's odds while its own MMSI is heard from another hull
OTHER_HULL = -2  # the log likelihood ratio below which a hull is clearly another
MAX_SUGGESTED = 4  # vessels with one MMSI
REPORTS_TO_TRUST = 3  # after this many, a track keeps its MMSI when the transponder is switched off


@dataclass
class _AisState:
    """What AIS has said about one open passage."""

    other_hulls: list[str] = field(default_factory=list)  # vessels that have sent this MMSI, and are not this hull
    landmarks: list[Landmark] = field(default_factory=list)
    transmitter: Transmitter | None = None
    reported_s: float = -math.inf  # the last of its reports that the track has agreed with
    reports: int = 0
    has_moved: bool = False
    sending: tuple[str | None, int | None] | None = None  # its vessel and its MMSI, while it is heard

    def associate(self, transmitter: Transmitter) -> None:
        if transmitter is self.transmitter:
            self.reports += transmitter.reported_s != self.reported_s
        else:
            self.reports = 1
        self.transmitter = transmitter
        self.reported_s = transmitter.reported_s

    @property
    def has_stopped_sending(self) -> bool:
        """The association has ended for lack of reports, and not because a report contradicted it."""
        transmitter = self.transmitter
        return bool(transmitter and self.reports >= REPORTS_TO_TRUST and transmitter.reported_s == self.reported_s)


class AisClues(ClueSource, PassageListener):
    def __init__(self, site: Site, receiver: Receiver, gallery: Gallery) -> None:
        poses = {camera.name: camera.pose for camera in site.cameras if camera.pose}
        self._poses = poses
        self._site = site
        self._receiver = receiver
        self._gallery = gallery
        self._traffic = Traffic(list(poses.values()), site.ais.alive_s)
        self._associations = {camera: Association(pose, self._traffic) for camera, pose in poses.items()}
        self._states: dict[str, _AisState] = {}  # by track id
        self._now_s = -math.inf

    def set_cameras(self, cameras: Sequence[CameraSettings]) -> None:
        """A camera whose pose has not changed keeps what it has learned of that pose's errors."""
        poses = {camera.name: camera.pose for camera in cameras if camera.pose}
        kept = {name: one for name, one in self._associations.items() if poses.get(name) == self._poses[name]}
        self._associations = {name: kept.get(name) or Association(pose, self._traffic) for name, pose in poses.items()}
        self._poses = poses
        self._traffic.poses = list(poses.values())

    def stats(self) -> dict[str, Any]:
        """Safe to call from any thread."""
        heard = {"messages": self._receiver.messages, "bad_lines": self._receiver.decoder.bad_lines}
        return {"alive": self._traffic.alive(self._now_s)} | heard

    def observe(self, frame: Frame, passages: Sequence[Passage]) -> None:
        self._take_messages(frame.clock_s)
        if passages and (association := self._associations.get(frame.camera)):
            association.see(frame.clock_s, {one.track_id: one.track.box for one in passages}, frame.aspect)
            for passage in passages:
                self._update(passage, association.ties.get(passage.track_id), frame)
        for passage in passages:
            self._check_silence(passage)

    def before_search(self, passage: Passage) -> Clues:
        return Clues(suggested=tuple(self._vessels_with_mmsi(passage)))

    def after_search(self, passage: Passage, appearance: Appearance) -> Clues:
        """Raise the prior of the vessels with this MMSI, and lower it for those whose MMSI is heard elsewhere."""
        state = self._state(passage)
        ratios = appearance.log_ratios
        vessels = filter(None, (self._gallery.vessel(one) for one in ratios if not self._has_mmsi_from(passage, one)))
        mmsis = {vessel.id: vessel.mmsi for vessel in vessels}
        holders = self._vessels_with_mmsi(passage)
        compared = [one for one in holders if one in ratios]
        looks_different = all(ratios[one] < OTHER_HULL for one in compared)
        # A passage with the same transmitter is this hull in a second box.
        sending = {other.sending for other in self._states.values() if other.transmitter is not state.transmitter}
        in_view = [one for one in holders if (one, passage.mmsi) in sending]
        state.other_hulls = in_view or (compared if looks_different else [])
        heard = {one.latest.mmsi for one in self._traffic.transmitters(self._now_s)} - {passage.mmsi}
        priors = {
            one: appearance.usual_prior + ELSEWHERE for one, mmsi in mmsis.items() if passage.mmsi and mmsi in heard
        }
        return Clues(priors=priors | {one: SAME_HULL - math.log(len(holders)) for one in holders})

    def claims(self, passage: Passage, stored: Track) -> list[Claim]:
        """The MMSI is not `sure` if it is another hull's, or if the track has never moved: only its bearing agrees."""
        is_sure = passage.track.has_moved and not self._state(passage).other_hulls
        sent = passage.ais and passage.ais.model_dump(include={"mmsi", "name", "ship_type"}) | {"sure": is_sure}
        vessel = self._gallery.vessel(passage.vessel_id)
        if sent and vessel and vessel.mmsi == sent["mmsi"]:  # a name is sent only every few minutes
            sent |= {"name": sent["name"] or vessel.ais_name, "ship_type": sent["ship_type"] or vessel.ship_type}
        is_new = sent != json.loads(stored.heard or "null") and not stored.is_untied
        return [Claim("sends", passage.track_id, value=sent, source="ais")] if is_new else []

    def on_verdict(self, passage: Passage) -> None:
        other_hulls = self._state(passage).other_hulls
        if passage.mmsi and passage.vessel_id and other_hulls and passage.vessel_id not in other_hulls:
            other = self._gallery.vessel(other_hulls[0])
            known_as = f" ({other.known_as})" if other and other.known_as else ""
            reason = f"MMSI {passage.mmsi:09} was last sent by {other_hulls[0]}{known_as}"
            raise_alert(self._gallery, "other_hull", passage, reason)
        self._check_silence(passage)

    def on_end(self, passage: Passage) -> None:
        if association := self._associations.get(passage.camera):
            association.end(passage.track_id)
        state = self._states.pop(passage.track_id, _AisState())
        if passage.ais:
            save_landmarks(self._gallery.sql, passage.camera, state.landmarks)

    def on_tick(self) -> None:
        self._take_messages()

    def _take_messages(self, frame_s: float = -math.inf) -> None:
        self._now_s = max(self._now_s, self._receiver.now_s() or frame_s)
        for heard in self._receiver.due(self._now_s):
            self._traffic.hear(*heard)

    def _update(self, passage: Passage, transmitter: Transmitter | None, frame: Frame) -> None:
        state = self._state(passage)
        mmsi_before = passage.mmsi
        if transmitter:
            state.associate(transmitter)
            passage.ais = self._transmission(transmitter, frame.clock_s)
        elif not state.has_stopped_sending:
            passage.ais = None
        state.sending = (passage.vessel_id, passage.mmsi) if transmitter else None
        if passage.mmsi != mmsi_before or (transmitter and passage.track.has_moved != state.has_moved):
            state.has_moved = passage.track.has_moved
            passage.schedule.reopen()
            state.landmarks.clear()
        if transmitter:
            landmarks.collect(state.landmarks, passage, frame.aspect)

    def _vessels_with_mmsi(self, passage: Passage) -> list[str]:
        """The vessels that have sent this passage's MMSI before."""
        holders = self._gallery.vessels.with_mmsi(passage.mmsi, MAX_SUGGESTED)
        return [one for one in holders if not self._has_mmsi_from(passage, one)]

    def _has_mmsi_from(self, passage: Passage, vessel_id: str) -> bool:
        """An MMSI that a vessel has only from this passage says nothing about whether the passage is that vessel."""
        vessel = self._gallery.vessel(vessel_id) if vessel_id == passage.vessel_id else None
        if not (vessel and vessel.mmsi) or vessel.given_mmsi:
            return False
        heard = self._gallery.tracks.heard(vessel.id)
        return all(sent["mmsi"] != vessel.mmsi for track_id, sent in heard.items() if track_id != passage.track_id)

    def _check_silence(self, passage: Passage) -> None:
        if passage.vessel_id:
            vessel = self._gallery.vessel(passage.vessel_id)
            if vessel and vessel.mmsi and self._traffic.is_silent(vessel.mmsi, self._now_s, self._site.ais.silent_s):
                instead = f", and sends {passage.mmsi:09} instead" if passage.mmsi not in (None, vessel.mmsi) else ""
                reason = f"It is known to send MMSI {vessel.mmsi:09}, which is not heard{instead}"
                raise_alert(self._gallery, "silent", passage, reason)

    def _state(self, passage: Passage) -> _AisState:
        return self._states.setdefault(passage.track_id, _AisState())

    def _transmission(self, transmitter: Transmitter, now_s: float) -> Transmission:
        (latitude,), (longitude,), _ = transmitter.at(np.array([now_s]))
        latest = transmitter.latest
        station = self._traffic.undisputed(latest.mmsi)
        return Transmission(
            mmsi=latest.mmsi,
            name=station.name if station else None,
            ship_type=station.ship_type if station else None,
            latitude=round(float(latitude), 6),
            longitude=round(float(longitude), 6),
            speed_kn=latest.speed_kn,
            course=latest.course,
        )
