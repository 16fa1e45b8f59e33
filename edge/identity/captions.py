"""Keeps a camera's captions, and other text of its scene, from being taken for the paint on a hull."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from edge.core.assertions import Claim
from edge.core.boxes import rounded, touching
from edge.identity.derivation import Identities
from edge.identity.non_vessels import MOST_LEARNED_VIEWS, MOST_SEARCHED
from edge.passages.passage import Passage
from edge.store.gallery import Gallery
from edge.store.non_vessels import Box, NonVessel, View
from edge.store.packing import pack_crops, pack_readings, unpack_readings
from edge.text.alignment import is_same_line
from edge.text.reading import Reading
from edge.text.snapshot_text import Caption
from edge.window.crop import Crop


class Captions:
    """Only the writer's thread may use it."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._taken: WeakKeyDictionary[Passage, tuple] = WeakKeyDictionary()

    def take_lines(self, passage: Passage, only_if_changed: bool = False) -> bool:
        """Give it the latest lines that are its own. Returns whether its text now says something else."""
        lines = passage.latest_lines
        found = passage.latest_captions
        if only_if_changed and self._taken.get(passage, ((), ())) == (lines, found):
            return False
        self._taken[passage] = lines, found
        for caption in found:
            self._learn(passage.camera, caption)
        known = self._gallery.non_vessels.things(passage.camera) if lines else []
        box = rounded(passage.track.box)
        return passage.take_lines([one for one in lines if not _is_among(one.reading, box, known)])

    def _learn(self, camera: str, caption: Caption) -> None:
        table = self._gallery.non_vessels
        line = caption.line
        box = rounded(caption.box)
        if _is_among(line.reading, box, table.things(camera) + table.things(camera, overruled=True)):
            return
        with self._gallery.transaction():
            if len(table.views(camera)) < MOST_LEARNED_VIEWS:
                view = View(box, *pack_crops([Crop.of_photograph(line.patch)]))
                table.add(camera, [view], "caption", text=line.reading.text)
                self._withdraw(camera, line.reading, box)

    def _withdraw(self, camera: str, text: Reading, box: Box) -> None:
        """From the passages that it was read on."""
        gallery = self._gallery
        claims = []
        for passage in gallery.non_vessels.passages_read_at(camera, MOST_SEARCHED):
            track = gallery.tracks.get(passage.track_id)
            readings = unpack_readings(track.readings) if track and _touch(box, passage.box) else ()
            kept = [position for position, one in enumerate(readings) if not is_same_line(one, text)]
            if len(kept) < len(readings):
                patches = (gallery.observations.patch(passage.track_id, position) for position in kept)
                gallery.observations.keep_patches(passage.track_id, list(filter(None, patches)))
                gallery.non_vessels.keep_texts(passage.track_id, kept)
                value = pack_readings([readings[position] for position in kept])
                claims.append(Claim("reads", passage.track_id, value=value, source="paint"))
        if claims:
            Identities(gallery).say(claims)


def _is_among(reading: Reading, box: Box, things: Sequence[NonVessel]) -> bool:
    return any(one.text and _touch(box, one.box) and is_same_line(reading, Reading.given(one.text)) for one in things)


def _touch(first: Box, second: Box) -> bool:
    return bool(touching(np.array([first]), np.array([second]))[0, 0])
