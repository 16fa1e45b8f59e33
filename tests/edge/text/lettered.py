"""Painted vessels with text, for testing everything around the text models without them.

A line of text is a grey bar. Its shade says what the recogniser reads there.
"""

import re

import cv2
import numpy as np

from edge.core.boxes import Detections
from edge.core.frame import Frame, Snapshot
from edge.core.names import painted_key
from edge.passages.text_reading import PassageReading
from edge.text.finder import TextBox
from edge.text.kinds import Classifier
from edge.text.reader import TextReader
from edge.text.reading import Reading
from edge.text.recogniser import Decoded
from tests.edge.painted import STEP_S, Harbour, painting

LENGTH = 0.4
BAR = (0.08, 0.045)  # 26 by 8 pixels
BOW = (0.06, 0.1)  # from the hull's top left corner to that of a bar
UNDER_BOW = (0.06, 0.17)
STERN = (0.28, 0.1)


def reading(written, place=None):
    """`VE [08]784` has a character that is likelier to be 0 than 8."""
    parts = re.findall(r"\[.+?\]|.", written)
    slots = [
        dict(zip(part[1:-1], (0.7, 0.3), strict=True)) if part[1:] else {painted_key(part): 0.999}
        for part in parts
        if painted_key(part)
    ]
    text = "".join(part[1] if part[1:] else part for part in parts)
    return Reading(text, tuple(slots), place=place)


class BarReader(TextReader):
    def __init__(self, classifier):
        super().__init__(self._find, self._recognise, classifier)
        self.texts = []
        self.searches = 0

    def shade(self, text):
        self.texts += [text] * (text not in self.texts)
        return (20 + self.texts.index(text),) * 3

    def _find(self, picture, _scale):
        self.searches += 1
        is_grey = (picture.min(2) == picture.max(2)) & (picture[..., 0] >= 20)
        bars = cv2.connectedComponentsWithStats(np.uint8(is_grey))[2][1:].tolist()
        return [TextBox(x + wide / 2, y + high / 2, wide, high, 0, 0.9) for x, y, wide, high, _ in bars if wide > 20]

    def _recognise(self, strip, _height_px):
        red, green, _ = strip[24, strip.shape[1] // 2].tolist()
        return Decoded(reading(self.texts[red - 20] if red == green >= 20 else ""))


class Lettered:
    """Adds reading to a `Harbour`."""

    def start_reading(self, **options):
        self.reader = BarReader(Classifier(self.site.text.registrations, self.site.text.ignore))
        self.reading = PassageReading(self.reader, **{"in_background": False} | options)
        self.sources.insert(0, self.reading)
        return self

    def show_lettered(self, hulls, texts, snapshot=False, main_stream=None):
        """`hulls` are (colour, box) pairs, and `texts` are (text, left, top).

        With a `main_stream`, which is "online" or "offline", vessels are detected in a stream too small to read.
        """
        bars = [(self.reader.shade(text), (x, y, x + BAR[0], y + BAR[1])) for text, x, y in texts]
        boxes = np.reshape([box for _, box in hulls], (-1, 4)).clip(0, 1)
        self._found = Detections(boxes, np.full(len(boxes), 0.9))[boxes[:, 2] - boxes[:, 0] > 0.03]
        self.now_s += STEP_S
        marks = {"file": str(self.now_s), "snapshot": Snapshot("", "")} if snapshot else {}
        frame = Frame("east", self.now_s, self.now_s, painting(*hulls, *bars), **marks)
        if main_stream:
            main = frame
            frame = Frame("east", self.now_s, self.now_s, main.picture[::2, ::2].copy())
            frame.in_main_stream = lambda *_: main if main_stream == "online" else None
        self.pipeline.process(self.pipeline.camera_workers["east"](frame))

    def pass_by(self, colour, *texts, scene=()):
        """The texts go on the bow, under that, and on the stern. A list gives a text for each frame in turn."""
        for step, left in enumerate(np.arange(-LENGTH, 1, 0.05)):
            shown = [one[step % len(one)] if isinstance(one, list) else one for one in texts]
            places = zip(shown, (BOW, UNDER_BOW, STERN), strict=False)
            painted = [(text, left + right, 0.3 + down) for text, (right, down) in places if text]
            self.show_lettered([(colour, (left, 0.3, left + LENGTH, 0.55))], [*painted, *scene])
        self.wait(6)
        self.now_s += 100

    def last(self, kind="identity"):
        return self.of_kind(kind)[-1]

    def last_texts(self):
        return [one["text"] for one in self.last("track.ended")["texts"]]


class LetteredHarbour(Lettered, Harbour):
    def __init__(self, database, **settings):
        """With the starter's thresholds."""
        super().__init__(database, identity={"match_probability": 0.88, "returning_share": 0.75}, **settings)
