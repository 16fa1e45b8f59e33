"""Cameras that use HTTP: pictures that are polled, MJPEG, HLS, and their certificates."""

import base64
import hashlib
import logging
import ssl
import threading
import time
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, count, islice, repeat
from types import SimpleNamespace
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np
import pytest
import trustme

from edge.app.camera_worker import CameraWorker
from edge.core.errors import HullprintError
from edge.video.feeds import Feeds
from edge.video.reader import read_frames
from edge.video.status import reconnecting
from tests.edge.painted import BLUE, GREEN, RED, Harbour, PaintedDetector
from tests.edge.test_snapshots import MIDDLE, jpeg
from tests.edge.test_video import greys, source
from tests.support import write_video

PICTURES = {colour: jpeg((colour, MIDDLE)) for colour in (RED, GREEN, BLUE)}
PASSWORD = "p@ss#w0rd"


@pytest.fixture
def serve():
    """Starts a server on loopback that gives each request to `answer`, and reanswers its URL."""
    with ExitStack() as stack:

        def start(answer, certificate=None):
            class Handler(BaseHTTPRequestHandler):
                def do_GET(self):
                    with suppress(OSError):
                        answer(self)

                def log_message(self, *_):
                    pass

            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                certificate.configure_cert(context)
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"

        yield start


def send(request, content, status=200, length=True, **headers):
    request.send_response(status)
    for name, value in (headers | ({"Content-Length": len(content)} if length else {})).items():
        request.send_header(name, value)
    request.end_headers()
    request.wfile.write(content)


def in_order(*contents, **options):
    """Serves the contents in order, and then repeats the last."""
    answers = chain(contents, repeat(contents[-1]))
    return lambda request: send(request, next(answers), **options)


def colours(frames):
    return [tuple(255 * (frame.picture[90, 144] > 128)) for frame in frames]


@pytest.mark.parametrize("path", ["/picture.jpg", "/cgi-bin/snapshot.cgi?channel=1"])
@pytest.mark.parametrize("length", [True, False], ids=["with length", "without"])
def test_a_picture_is_polled_and_repeated_or_truncated_ones_are_left_out(serve, path, length):
    red, green, blue = PICTURES.values()
    url = serve(in_order(red, red, red, green[:-300], green, green, blue, length=length))
    with closing(reconnecting(source(url + path, poll_s=0.01), time.monotonic, threading.Event())) as feed:
        online, *frames = islice(feed, 4)
    assert online.status == "online"
    assert colours(frames) == [RED, GREEN, BLUE]
    assert not any(frame.snapshot for frame in frames)


def basic_is_right(given):
    return given == "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()


def digest_is_right(given):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    assert not given.startswith("Basic")
    fields = parse_keqv_list(parse_http_list(given.removeprefix("Digest ")))
    return bool(fields) and fields["response"] == md5(md5("me", "camera", PASSWORD), "1", md5("GET", fields["uri"]))


@pytest.mark.parametrize(
    ("challenge", "is_right"),
    [('Basic realm="camera"', basic_is_right), ('Digest realm="camera", nonce="1"', digest_is_right)],
    ids=["basic", "digest"],
)
def test_a_polled_camera_takes_a_password_that_is_never_shown(serve, caplog, challenge, is_right):
    def answer(request):
        if is_right(request.headers.get("Authorization", "")):
            return send(request, PICTURES[RED])
        send(request, b"", 401, **{"WWW-Authenticate": challenge})

    caplog.set_level(logging.INFO)
    url = serve(answer) + "/picture?key=hunter2"
    assert colours([next(read_frames(source(url, user="me", password=PASSWORD)))]) == [RED]
    with pytest.raises(HullprintError, match="401") as refused:
        next(read_frames(source(url, user="me", password="hunter2", snapshots=True)))
    assert "hunter2" not in caplog.text + str(refused.value)


def test_a_page_that_is_no_picture_is_refused(serve):
    with pytest.raises(HullprintError, match="neither video nor a whole picture"):
        next(read_frames(source(serve(in_order(b"<html>Please sign in</html>")), poll_s=0.01)))


def test_polled_snapshots_are_passages_and_a_restart_does_not_repeat_the_last(serve, database):
    url = serve(in_order(*(PICTURES[colour] for colour in (RED, GREEN, GREEN, RED))))
    polled = source(url, "east", snapshots=True, poll_s=0.01)
    verdicts = []
    for _ in range(2):
        harbour = Harbour(database)
        camera_worker = CameraWorker(polled.camera, harbour.site, PaintedDetector())
        with closing(reconnecting(polled, time.monotonic, threading.Event())) as feed:
            for frame in islice(feed, 1, 3):
                harbour.pipeline.process(camera_worker(frame))
        verdicts += [kind for kind, _ in harbour.verdicts()]
    assert verdicts == ["new", "new", "matched"]


@pytest.mark.parametrize("multipart", [True, False], ids=["multipart", "bare"])
def test_mjpeg_has_no_timestamps_and_goes_by_arrival(serve, monkeypatch, multipart):
    picture = PICTURES[RED]
    part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(picture), picture)
    monkeypatch.setattr("edge.video.frame_clock.time", SimpleNamespace(monotonic=count(50, 0.2).__next__))
    frames = read_frames(source(serve(in_order((part if multipart else picture) * 12))))
    assert [frame.stream_s for frame in islice(frames, 6)] == pytest.approx(np.arange(6) * 0.2)


def test_of_a_master_playlist_only_the_largest_variant_is_followed(serve, tmp_path):
    sizes = {"small": (48, 64), "large": (96, 128), "middle": (72, 96)}
    master = "#EXTM3U\n"
    for name, size in sizes.items():
        master += f"#EXT-X-STREAM-INF:BANDWIDTH={size[0] * 1000}\n{name}.m3u8\n"
        pictures = [np.zeros((*size, 3), np.uint8)] * 150
        options = {"hls_time": "2", "hls_list_size": "0"}
        write_video(tmp_path / f"{name}.m3u8", pictures, container_options=options, g="10")
    (tmp_path / "master.m3u8").write_text(master)
    asked = []

    def answer(request):
        asked.append(request.path)
        send(request, (tmp_path / request.path[1:]).read_bytes())

    frames = list(islice(read_frames(source(serve(answer) + "/master.m3u8")), 140))
    assert {frame.picture.shape[:2] for frame in frames} == {sizes["large"]}
    assert [path for path in asked if path.endswith("12.ts")] == ["/large12.ts"]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    authority = trustme.CA()
    path = tmp_path_factory.mktemp("authority") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return authority, path


@pytest.mark.parametrize("snapshots", [False, True], ids=["video", "picture"])
def test_a_certificate_is_checked_on_request_and_else_warned_of(serve, authority, tmp_path, caplog, snapshots):
    issuer, ca_file = authority
    answer = in_order(PICTURES[RED] if snapshots else write_video(tmp_path / "clip.ts", greys(5)).read_bytes())
    url = serve(answer, issuer.issue_cert("127.0.0.1"))
    misnamed = serve(answer, issuer.issue_cert("other.example"))
    for settings, warned in (({"ca_file": ca_file}, False), ({"verify_certificate": False}, False), ({}, True)):
        (camera,) = Feeds([source(url, snapshots=snapshots, **settings)]).sources
        assert next(read_frames(camera)).picture.size
        assert ("certificate is not checked" in caplog.text) == warned
    for address, settings in ((url, {"verify_certificate": True}), (misnamed, {"ca_file": ca_file})):
        with pytest.raises(HullprintError, match="certificate is not trusted"):
            next(read_frames(source(address, snapshots=snapshots, **settings)))


def test_an_rtsps_certificate_is_checked_too(serve, authority):
    url = serve(in_order(b""), authority[0].issue_cert("127.0.0.1")).replace("https", "rtsps")
    with pytest.raises(HullprintError, match="certificate is not trusted"):
        read_frames(source(url, verify_certificate=True))
