"""Cameras that use HTTP: pictures that are polled, MJPEG, HLS, and their certificates."""

import base64
import hashlib
import logging
import ssl
import threading
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, count, islice, repeat
from types import SimpleNamespace
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np
import pytest
import trustme

from edge.app.camera_worker import CameraWorker
from edge.core.errors import HullprintError
from edge.core.frame import Frame
from edge.core.settings import Site
from edge.passages.passage import LiveView
from edge.video.onvif_streams import camera_streams
from edge.video.reader import read_frames
from edge.video.source import Source
from edge.video.status import reconnecting
from edge.web.cameras import _age_s
from tests import onvif_camera
from tests.edge.painted import BLUE, GREEN, RED, Harbour, PaintedDetector
from tests.edge.test_snapshots import MIDDLE, jpeg
from tests.edge.test_video import greys, source
from tests.support import free_port, write_video

PICTURES = {colour: jpeg((colour, MIDDLE)) for colour in (RED, GREEN, BLUE)}
PASSWORD = "p@ss#w0rd"


@pytest.fixture
def serve():
    """Starts a server on loopback that gives each request to `answer`, and returns its URL."""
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
                server.socket = certificate.context.wrap_socket(server.socket, server_side=True)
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


def test_a_camera_that_repeats_one_picture_is_offline_until_it_sends_another(serve, monkeypatch, caplog):
    monkeypatch.setattr("edge.video.polling.FROZEN_S", 0)
    monkeypatch.setattr("edge.video.status.FIRST_RETRY_S", 0.01)
    url = serve(in_order(*[PICTURES[RED]] * 30, PICTURES[GREEN]))
    with closing(reconnecting(source(url, poll_s=0.005), time.monotonic, threading.Event())) as feed:
        online, first, offline, again, second = islice(feed, 5)
    assert [one.status for one in (online, offline, again)] == ["online", "offline", "online"]
    assert colours([first, second]) == [RED, GREEN]
    assert caplog.text.count("keeps sending the same picture") == 1


def test_a_live_pictures_age_counts_from_when_the_camera_sent_it():
    frame = Frame("quay", 0, 0, None, seen_at=datetime.now(UTC) - timedelta(seconds=28))
    assert _age_s(LiveView(frame, ())) >= 28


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


class Certificate:
    """A server's, which can be changed while it runs."""

    def __init__(self, issuer, name="127.0.0.1", **options):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.change(issuer, name, **options)

    def change(self, issuer, name="127.0.0.1", **options):
        issuer.issue_cert(name, **options).configure_cert(self.context)


@pytest.fixture(params=["video", "picture"])
def tls_camera(request, serve, tmp_path):
    """Starts a camera with a password. Gives a function that reads its first frame, and the logins that it got."""
    snapshots = request.param == "picture"
    content = PICTURES[RED] if snapshots else write_video(tmp_path / "clip.ts", greys(5)).read_bytes()
    logins = []

    def answer(request):
        if login := request.headers.get("Authorization"):
            logins.append(login)
            return send(request, content)
        send(request, b"", 401, **{"WWW-Authenticate": 'Basic realm="camera"'})

    def start(certificate):
        camera = {"name": "quay", "source": serve(answer, certificate), "user": "me", "password": PASSWORD}

        def first_frame(**settings):
            site = Site(state=tmp_path, cameras=[camera | {"snapshots": snapshots} | settings])
            return next(read_frames(Source.of(site.cameras[0])))

        return first_frame, logins

    return start


def test_a_certificate_is_trusted_on_first_use_and_another_gets_no_password(tls_camera, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    certificate = Certificate(trustme.CA(), "factory.example", not_after=datetime(2020, 1, 1))
    first_frame, logins = tls_camera(certificate)
    assert first_frame().picture.size == first_frame().picture.size > 0
    (remembered,) = (tmp_path / "certificates").iterdir()
    logins.clear()
    certificate.change(trustme.CA())
    with pytest.raises(HullprintError, match="certificate has changed") as refused:
        first_frame()
    assert not logins
    assert f"delete {remembered}" in str(refused.value)
    remembered.unlink()
    assert first_frame().picture.size


def test_onvif_knows_a_camera_by_its_certificate_too(tmp_path):
    with onvif_camera.onvif_camera(554) as camera:
        assert camera_streams(f"127.0.0.1:{camera.service_port}", "me", onvif_camera.PASSWORD, tmp_path)
    certificate = Certificate(trustme.CA())
    with onvif_camera.onvif_camera(554, certificate.context) as camera:
        question = f"https://127.0.0.1:{camera.service_port}", "me", onvif_camera.PASSWORD, tmp_path
        assert camera_streams(*question)[0].source == "http://127.0.0.1:554/main"
        camera.requests.clear()
        certificate.change(trustme.CA())
        with pytest.raises(HullprintError, match="certificate has changed"):
            camera_streams(*question)
        assert not camera.requests


def test_a_certificate_that_an_authority_signed_may_be_renewed_but_not_replaced(tls_camera, authority, monkeypatch):
    issuer, ca_file = authority
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    certificate = Certificate(issuer)
    first_frame, _ = tls_camera(certificate)
    for _ in range(2):
        assert first_frame().picture.size
        certificate.change(issuer)
    certificate.change(trustme.CA())
    with pytest.raises(HullprintError, match="certificate has changed"):
        first_frame()


def test_a_camera_can_be_set_to_need_an_authority_or_no_check(tls_camera, authority, tmp_path):
    issuer, ca_file = authority
    certificate = Certificate(issuer)
    first_frame, _ = tls_camera(certificate)
    assert first_frame(ca_file=ca_file).picture.size
    certificate.change(issuer, "other.example")
    for settings in ({"verify_certificate": True}, {"ca_file": ca_file}):
        with pytest.raises(HullprintError, match="certificate is not trusted"):
            first_frame(**settings)
    assert first_frame(verify_certificate=False).picture.size
    assert not (tmp_path / "certificates").exists()


def test_redirects_and_the_segments_of_hls_are_checked_too(serve, tmp_path):
    write_video(tmp_path / "live.m3u8", greys(10), container_options={"hls_time": "1"}, g="5")
    certificate = Certificate(trustme.CA())
    asked = []

    def answer(request):
        asked.append(f"https://{request.headers['Host']}{request.path}")
        if request.path == "/old.m3u8":
            return send(request, b"", 302, Location=f"{url}/live.m3u8")
        if request.path == "/live0.ts":
            certificate.change(trustme.CA())
        send(request, (tmp_path / request.path[1:]).read_bytes())

    url = serve(answer, certificate)
    (camera,) = Site(state=tmp_path, cameras=[{"name": "quay", "source": f"{url}/old.m3u8"}]).cameras
    with suppress(HullprintError):
        list(read_frames(Source.of(camera)))
    assert asked == [url + path for path in ("/old.m3u8", "/live.m3u8", "/live0.ts")]
