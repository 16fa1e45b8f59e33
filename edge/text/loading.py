"""Puts the text models on a back end."""

import logging

import cv2
import numpy as np

from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.inference.backends.choice import choose_backend
from edge.inference.backends.interface import Backend, Workload
from edge.text.finder import LARGEST_SIDE_PX, TextFinder
from edge.text.graphs import detector_graph, recogniser_graph
from edge.text.kinds import Classifier
from edge.text.model_files import REMEDY, TextModels, load_text_models
from edge.text.reader import Region, TextReader
from edge.text.recogniser import STRIP_HEIGHT_PX, STRIP_WIDTHS_PX, Recogniser

log = logging.getLogger(__name__)

PROBE_TEXT = "HULL"


def load_reader(site: Site, backend: Backend, threads: int) -> TextReader:
    """With `backend: auto`, models that fail on one back end go to the next."""
    models = load_text_models(site.text.models)
    while True:
        try:
            return _checked_reader(models, backend, threads, Classifier(site.text.registrations, site.text.ignore))
        except HullprintError as error:
            if site.backend != "auto" or backend.name == "cpu":
                raise
            failed = backend.name
            backend = choose_backend("auto", after=failed)
            log.warning("The text models go to %s instead of %s: %s", backend.name, failed, error)


def _checked_reader(models: TextModels, backend: Backend, threads: int, classifier: Classifier) -> TextReader:
    pictures = (1, 32, 32, 3), (1, 192, 640, 3), (1, LARGEST_SIDE_PX, LARGEST_SIDE_PX, 3)
    narrowest, usual, widest = ((1, STRIP_HEIGHT_PX, width, 3) for width in sorted((192, *STRIP_WIDTHS_PX)))
    try:
        detector = backend.load(detector_graph(models), Workload("text-detector", *pictures, threads=threads))
        strips = Workload("text-recogniser", narrowest, usual, widest, threads=threads)
        recogniser = backend.load(recogniser_graph(models), strips)
    except HullprintError:
        raise
    except Exception as error:  # onnxruntime's errors share no base class
        raise HullprintError(f"The text models cannot be loaded ({str(error)[:200]})", REMEDY) from None
    reader = TextReader(TextFinder(detector), Recogniser(recogniser, models.characters), classifier)
    probe = np.full((64, 128, 3), 230, np.uint8)
    cv2.putText(probe, PROBE_TEXT, (24, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (20, 20, 20), 2, cv2.LINE_AA)
    if [one.reading.key for one in reader.read(probe, [Region((0, 0, 128, 64), 1)], 1)] != [PROBE_TEXT]:
        cause = f"The text models cannot read a test picture on {backend.name}"
        raise HullprintError(cause, "Check that they are PP-OCR's detector and recogniser, or set another `backend`.")
    return reader
