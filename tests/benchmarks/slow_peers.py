"""What Hullprint's speed is held against. Each gets every core. Weights are untrained, which costs the same."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path

import av

from tests.benchmarks.footage import VIDEOS, length

TIMED_FRAMES, WARM_UP = 60, 10


def decoding_s(videos):
    """The quicker of a thread for each video, and FFmpeg's own threads on top of that."""

    def decode(video, threading):
        with av.open(str(video)) as container:
            container.streams.video[0].thread_type = threading
            for _ in container.decode(video=0):
                pass

    def timed(threading):
        began = time.perf_counter()
        with ThreadPoolExecutor(len(videos)) as pool:
            list(pool.map(decode, videos, [threading] * len(videos)))
        return time.perf_counter() - began

    return min(map(timed, ("SLICE", "AUTO")))


@cache
def decoding_processor_s(video):
    """On one thread, which takes the least processor time."""
    began = time.process_time()
    with av.open(str(video)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass
    return time.process_time() - began


@cache
def _yolo():
    sys.modules["openvino_telemetry"] = None  # its converter then reports nothing
    os.environ["YOLO_VERBOSE"] = "false"  # or its log is among the tables
    from trainer.detector.yolo import open_yolo

    if not (exported := VIDEOS / "yolo11n_openvino_model").exists():
        open_yolo("yolo11n.yaml").save(checkpoint := VIDEOS / "yolo11n.pt")
        open_yolo(str(checkpoint)).export(format="openvino", imgsz=(384, 640), verbose=False)
    return exported


def ultralytics_s(videos):
    """`track` with YOLO11n in OpenVINO and BoT-SORT on every frame, and the detector's part of that.

    A stretch of each video is timed, and stands for all of it. With no boxes the tracker has less to do than it would.
    """
    exported, tracking, detecting = _yolo(), 0, 0
    from ultralytics import YOLO

    for video in videos:
        frames = YOLO(Path(exported), task="detect").track(
            str(video), stream=True, tracker="botsort.yaml", imgsz=(384, 640), verbose=False
        )
        list(islice(frames, WARM_UP))
        began, detector_ms = time.perf_counter(), [sum(one.speed.values()) for one in islice(frames, TIMED_FRAMES)]
        stretches = length(video)[1] / len(detector_ms)
        tracking += (time.perf_counter() - began) * stretches
        detecting += sum(detector_ms) / 1000 * stretches
    return tracking, detecting


def ultralytics_processor_s(video, every):
    """`track` on every so many frames. As above, a stretch stands for the whole video."""
    exported = _yolo()
    from ultralytics import YOLO

    frames = YOLO(Path(exported), task="detect").track(
        str(video), stream=True, tracker="botsort.yaml", imgsz=(384, 640), vid_stride=every, verbose=False
    )
    list(islice(frames, WARM_UP))
    began, timed = time.process_time(), len(list(islice(frames, TIMED_FRAMES)))
    return (time.process_time() - began) * length(video)[1] / (timed * every)


@cache
def papers_s_per_crop():
    """ViT-B and ResNet-50 on windows of four crops that do not overlap, without the papers' heads."""
    import timm
    import torch

    torch.set_num_threads(os.cpu_count())
    trunks = [
        timm.create_model("vit_base_patch16_224", img_size=(128, 256)).eval(),
        timm.create_model("resnet50").eval(),
    ]
    window, times = torch.rand(4, 3, 128, 256), []
    with torch.inference_mode():
        for _ in range(5):
            began = time.perf_counter()
            for trunk in trunks:
                trunk.forward_features(window)
            times.append(time.perf_counter() - began)
    return min(times) / len(window)
