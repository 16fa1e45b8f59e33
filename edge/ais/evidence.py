"""What AIS says about who a track is. An MMSI is evidence about a vessel, and never its key."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge.ais import landmarks
from edge.ais.association import Association
from edge.ais.receiver import Receiver
from edge.ais.traffic import Traffic, Transmitter
from edge.alerts.rules import AlertRules
from edge.core.events import Transmission
from edge.core.frame import Frame
from edge.core.settings import Site
from edge.register.passage import Passage
from edge.register.search import Ratios
from edge.reid.odds import Odds
from edge.store.gallery import Gallery
from edge.store.landmarks import Landmark, save_landmarks
from edge.store.vessel import TRANSPONDER

SAME_HULL = math.log(9)  # the odds that an MMSI comes with the hull that it came with before
ELSEWHERE = math.log(0.05)  # what is left of a vessel's odds while its own MMSI is heard from another hull
OTHER_HULL = -2  # the log-likelihood ratio below which a hull is plainly another
MOST_HOLDERS = 4
CHECKED = 1000  # passages, for the running precision
WELL_TIED = 3  # reports, after which a tie outlasts a transponder that is switched off


@dataclass
class _Notes:
    """On one passage."""

    taught: str | None = None  # the vessel that has its MMSI from this passage
    mmsi_by_looks: int | None = None
    unlike: list[str] = field(default_factory=list)  # vessels that had the MMSI, and look otherwise
    places: list[Landmark] = field(default_factory=list)
    tie: Transmitter | None = None
    reported_s: float = -math.inf  # the last of its reports that the track has agreed with
    reports: int = 0
    has_moved: bool = False
    sending: tuple[str | None, int | None] | None = None  # its vessel and its MMSI, while it is heard

    def follow(self, tie: Transmitter) -> None:
        self.reports = self.reports + (tie.reported_s != self.reported_s) if tie is self.tie else 1
        self.tie, self.reported_s = tie, tie.reported_s

    @property
    def went_dark(self) -> bool:
        """Only a later report could show that a tie which has ended was wrong."""
        return self.tie is not None and self.reports >= WELL_TIED and self.tie.reported_s == self.reported_s


class AisEvidence:
    def __init__(self, site: Site, receiver: Receiver, gallery: Gallery, alert_rules: AlertRules) -> None:
        self._site, self._receiver, self._alert_rules = site, receiver, alert_rules
        self._gallery, self._sql = gallery, gallery.sql
        poses = {camera.name: camera.pose for camera in site.cameras if camera.pose}
        self._traffic = Traffic(list(poses.values()), site.ais.alive_s)
        self._associations = {camera: Association(pose, self._traffic) for camera, pose in poses.items()}
        self._notes: dict[str, _Notes] = {}
        self._now_s, self._precision = -math.inf, self._measure_precision()

    def stats(self) -> dict[str, Any]:
        """Safe to call from any thread."""
        heard = {"messages": self._receiver.messages, "bad_lines": self._receiver.decoder.bad_lines}
        return {"alive": self._traffic.alive(self._now_s)} | heard | self._precision

    def listen(self, frame_s: float = -math.inf) -> None:
        self._now_s = max(self._now_s, self._receiver.now_s() or frame_s)
        for heard in self._receiver.due(self._now_s):
            self._traffic.hear(*heard)

    def observe(self, frame: Frame, passages: list[Passage]) -> None:
        self.listen(frame.clock_s)
        if passages and (association := self._associations.get(frame.camera)):
            association.see(frame.clock_s, {one.track_id: one.track.box for one in passages}, frame.aspect)
            for passage in passages:
                before, tie, notes = passage.mmsi, association.ties.get(passage.track_id), self._on(passage)
                if tie:
                    notes.follow(tie)
                    passage.ais = self._transmission(tie, frame.clock_s)
                elif not notes.went_dark:
                    passage.ais = None
                notes.sending = (passage.vessel_id, passage.mmsi) if tie else None
                if passage.mmsi != before or (tie and passage.track.has_moved != notes.has_moved):
                    notes.has_moved = passage.track.has_moved
                    passage.reopen()
                    notes.places.clear()
                if tie:
                    landmarks.collect(notes.places, passage, frame.aspect)
        for passage in passages:
            self._check_silence(passage)

    def suspects(self, passage: Passage) -> list[str]:
        """The vessels that have sent the MMSI which this track sends."""
        query = "SELECT id FROM vessels WHERE mmsi = ? AND merged_into IS NULL ORDER BY active_at DESC LIMIT ?"
        return [
            one for (one,) in self._sql.execute(query, (passage.mmsi, MOST_HOLDERS)) if one != self._on(passage).taught
        ]

    def priors(self, passage: Passage, ratios: Ratios, by_looks: Odds, usual: float) -> dict[str, float]:
        """Log odds against a stranger, for the vessels of which AIS says something."""
        notes, suspects = self._on(passage), self.suspects(passage)
        mmsis = {one: vessel.mmsi for one in ratios if (vessel := self._gallery.vessel(one)) and one != notes.taught}
        sure = by_looks.best >= self._site.identity.match_probability
        notes.mmsi_by_looks = mmsis.get(by_looks.candidates[0].vessel_id) if sure else notes.mmsi_by_looks
        compared = [one for one in suspects if one in ratios]
        others = [one for one in self._notes.values() if one.tie is not notes.tie]  # not this hull in another box
        beside = [one for one in suspects if any(other.sending == (one, passage.mmsi) for other in others)]
        notes.unlike = beside or (compared if all(max(ratios[one]) < OTHER_HULL for one in compared) else [])
        heard = {one.latest.mmsi for one in self._traffic.transmitters(self._now_s)} - {passage.mmsi}
        priors = {one: usual + ELSEWHERE for one, mmsi in mmsis.items() if passage.mmsi and mmsi in heard}
        return priors | {one: SAME_HULL - math.log(len(suspects)) for one in suspects}

    def learn(self, passage: Passage) -> None:
        """A vessel without an MMSI takes this one, for as long as the track is tied to it.

        Not if it is another hull's; and not if the track has never moved, since only its bearing speaks for that tie.
        """
        notes, vessel = self._on(passage), self._gallery.vessel(passage.vessel_id)
        taught = self._gallery.vessel(notes.taught)
        if taught and taught.id == notes.taught and (taught != vessel or taught.mmsi != passage.mmsi):
            self._gallery.edit(taught.id, **dict.fromkeys(TRANSPONDER))
            notes.taught, vessel = None, self._gallery.vessel(passage.vessel_id)
        is_sure = passage.track.has_moved and not notes.unlike
        if vessel and passage.ais and (vessel.mmsi == passage.mmsi or (is_sure and not vessel.mmsi)):
            if not vessel.mmsi:
                notes.taught, passage.announced = vessel.id, (None, None, None)  # its name is worth an event
            name, ship_type = passage.ais.name or vessel.ais_name, passage.ais.ship_type or vessel.ship_type
            self._gallery.edit(vessel.id, mmsi=passage.mmsi, ais_name=name, ship_type=ship_type)

    def check(self, passage: Passage) -> None:
        """After a look."""
        unlike = self._on(passage).unlike
        if passage.mmsi and passage.vessel_id and unlike and passage.vessel_id not in unlike:
            before = self._gallery.vessel(unlike[0])
            known_as = before and f" ({before.known_as})" if before and before.known_as else ""
            self._alert_rules.alert(
                "other_hull", passage, f"MMSI {passage.mmsi:09} was last sent by {unlike[0]}{known_as}"
            )
        self._check_silence(passage)

    def end(self, passage: Passage) -> None:
        if association := self._associations.get(passage.camera):
            association.end(passage.track_id)
        self.learn(passage)
        notes, vessel = self._notes.pop(passage.track_id), self._gallery.vessel(passage.vessel_id)
        if not passage.ais:
            return
        save_landmarks(self._sql, passage.camera, notes.places)
        self._sql.execute(
            "UPDATE sightings SET mmsi_by_looks = ? WHERE track_id = ?", (notes.mmsi_by_looks, passage.track_id)
        )
        self._precision = self._measure_precision()
        query = "SELECT mmsi FROM sightings WHERE vessel_id = ? AND mmsi IS NOT NULL ORDER BY last_at DESC LIMIT 2"
        if (
            vessel
            and vessel.mmsi != passage.mmsi
            and [one for (one,) in self._sql.execute(query, (vessel.id,))] == [passage.mmsi] * 2
        ):
            self._gallery.edit(vessel.id, mmsi=passage.mmsi, ais_name=passage.ais.name, ship_type=passage.ais.ship_type)

    def _check_silence(self, passage: Passage) -> None:
        if passage.vessel_id and "silent" not in passage.alerts:
            vessel = self._gallery.vessel(passage.vessel_id)
            if vessel and vessel.mmsi and self._traffic.is_silent(vessel.mmsi, self._now_s, self._site.ais.silent_s):
                instead = f", and sends {passage.mmsi:09} instead" if passage.mmsi not in (None, vessel.mmsi) else ""
                self._alert_rules.alert(
                    "silent", passage, f"It is known to send MMSI {vessel.mmsi:09}, which is not heard{instead}"
                )

    def _on(self, passage: Passage) -> _Notes:
        return self._notes.setdefault(passage.track_id, _Notes())

    def _transmission(self, transmitter: Transmitter, now_s: float) -> Transmission:
        (latitude,), (longitude,), _ = transmitter.at(np.array([now_s]))
        latest, station = transmitter.latest, self._traffic.undisputed(transmitter.latest.mmsi)
        return Transmission(
            mmsi=latest.mmsi,
            name=station.name if station else None,
            ship_type=station.ship_type if station else None,
            latitude=round(float(latitude), 6),
            longitude=round(float(longitude), 6),
            speed_kn=latest.speed_kn,
            course=latest.course,
        )

    def _measure_precision(self) -> dict[str, Any]:
        """Of the matches that appearance made by itself and AIS could check, the share that AIS bore out."""
        checked, share = self._sql.execute(
            """SELECT count(*), avg(mmsi = mmsi_by_looks) FROM (SELECT mmsi, mmsi_by_looks FROM sightings
               WHERE mmsi IS NOT NULL AND mmsi_by_looks IS NOT NULL ORDER BY first_at DESC LIMIT ?)""",
            (CHECKED,),
        ).fetchone()
        return {"matches_checked": checked, "match_precision": share and round(share, 4)}
