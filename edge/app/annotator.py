"""The videos of `run --annotate`, which are drawn and encoded on a thread of their own."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import av

from edge.app.camera_worker import FrameResult
from edge.app.pipeline import Pipeline
from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.core.settings import CameraSettings
from edge.video.annotation import LabelledBox, VideoFile, annotated
from edge.video.bounded_queue import BoundedQueue
from edge.video.feeds import Feeds

log = logging.getLogger(__name__)

MOST_WAITING = 8


class _Job(NamedTuple):
    frame: Frame
    boxes: list[LabelledBox]
    camera: CameraSettings


class Annotator:
    def __init__(self, target: Path, feeds: Feeds) -> None:
        """`target` is an MP4 file or a folder. It is checked now, before any work is done."""
        self._target = target
        self._feeds = feeds
        self._only_camera = feeds.sources[0].camera.name if len(feeds.sources) == 1 else None
        self._jobs = BoundedQueue[_Job](MOST_WAITING)
        self._is_file = target.suffix.lower() == ".mp4"
        if not (self._is_file or target.is_dir()) and (target.suffix or target.exists()):
            raise HullprintError(f"--annotate cannot write {target}", "Give a name that ends in .mp4, or a folder.")
        inputs = [Path(source.address).resolve() for source in feeds.sources if not source.scheme]
        for path in (self._path(source.camera.name) for source in feeds.sources):
            if any(path.resolve().is_relative_to(one) for one in inputs):
                raise HullprintError(f"--annotate would write {path} among the sources", "Give another place.")
            path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, pipeline: Pipeline, result: FrameResult) -> None:
        """A live camera's frame is left out if the encoder is behind."""
        if self._feeds.paced and len(self._jobs) >= MOST_WAITING:
            return
        camera = pipeline.camera_settings(result.frame.camera)
        self._jobs.put(_Job(result.frame, pipeline.writer.call(_labelled_boxes, pipeline, result), camera))

    def serve(self, pipeline: Pipeline) -> None:
        videos: dict[str, VideoFile] = {}
        try:
            with closing(self._jobs), ExitStack() as stack:
                for frame, boxes, camera in self._jobs:
                    local = frame.seen_at and frame.seen_at.astimezone(pipeline.site.time_zone)
                    caption = f"{camera.name}  {local:%Y-%m-%d %H:%M:%S}" if local else camera.name
                    try:
                        picture = annotated(frame.picture, boxes, camera, caption)
                    except HullprintError:  # a damaged picture in a folder, which has been reported
                        continue
                    if camera.name not in videos:
                        videos[camera.name] = stack.enter_context(closing(VideoFile(self._path(camera.name), picture)))
                    videos[camera.name].add(picture, frame.stream_s)
        except av.FFmpegError as error:
            remedy = "Check the path, its permissions and the free disk space."
            raise HullprintError(f"--annotate cannot write {self._target} ({error.strerror})", remedy) from None
        for name in videos:
            log.info("Wrote %s", self._path(name))

    def close(self) -> None:
        self._jobs.close()

    def _path(self, camera: str) -> Path:
        if not self._is_file:
            return self._target / f"{camera}.mp4"
        return self._target if camera == self._only_camera else self._target.with_stem(f"{self._target.stem}-{camera}")


def _labelled_boxes(pipeline: Pipeline, result: FrameResult) -> list[LabelledBox]:
    """A vessel without a name is labelled with the start of its id."""
    boxes = []
    for track in result.seen:
        passage = pipeline.passages[result.frame.camera].get(track.number)
        vessel = pipeline.gallery.vessel(passage.vessel_id) if passage else None
        name = (vessel and vessel.known_as) or (passage and passage.ais and passage.ais.name)
        label = name or (vessel.id[:8] if vessel else "")
        boxes.append(LabelledBox(track.box, label, passage.verdict if passage else None))
    return boxes
