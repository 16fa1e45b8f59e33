"""How a live stream begins: with a key frame or long before one, with a gradual refresh, with a loss."""

import io
import ssl
from contextlib import closing, suppress

import av
import numpy as np
import pytest
import trustme

from edge.core.errors import HullprintError
from edge.core.settings import Site
from edge.video import packet_reader
from edge.video.clips import as_mp4
from edge.video.reader import read_frames
from edge.video.source import Source
from tests.cameras import CODECS, ScriptedCamera
from tests.edge.test_evidence_files import buffered, decoded
from tests.support import write_video

FPS = 10
TEXTURE = np.random.default_rng(0).integers(256, size=(48, 96, 3), dtype=np.uint8)
REFRESH = {"g": "10", "x264-params": "intra-refresh=1"}
both_ways = pytest.mark.parametrize("on_demand", [False, True], ids=["decoded", "on demand"])


@pytest.fixture
def encode(tmp_path):
    def packets_and_pictures(count, codec="h264", **options):
        encoder, usual = CODECS[codec]
        pictures = [np.roll(TEXTURE, number, 1) for number in range(count)]
        path = write_video(tmp_path / f"raw.{codec}", pictures, FPS, codec=encoder, **usual | options)
        with av.open(path) as video:
            return [bytes(one) for one in video.demux() if one.size], [picture for _, picture in decoded(path)]

    return packets_and_pictures


@pytest.fixture
def receive(tmp_path):
    def frames(packets, on_demand=False, **options):
        received = []
        with closing(ScriptedCamera(packets, **options)) as camera, suppress(HullprintError):
            (settings,) = Site(state=tmp_path, cameras=[{"name": "quay", "source": camera.url}]).cameras
            for frame in read_frames(Source.of(settings), on_demand=on_demand):
                received.append(frame)
        return received

    return frames


def are_the_last(frames, pictures):
    pairs = zip(frames[::-1], pictures[::-1], strict=False)
    return all(frame.decode() and np.array_equal(frame.picture, picture) for frame, picture in pairs)


@both_ways
@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_the_first_key_frame_is_used_and_clips_need_no_sprop_lines(encode, receive, codec, on_demand):
    packets, pictures = encode(30, codec, g="1000")
    frames = receive(packets, on_demand, codec=codec)
    assert [frame.stream_s for frame in frames] == pytest.approx(np.arange(30) / FPS, abs=0.07)
    assert are_the_last(frames, pictures)
    assert np.array_equal(decoded(io.BytesIO(as_mp4(buffered(frames).around(1, 5, 5))))[-1][1], pictures[-1])


@both_ways
def test_a_key_frame_is_waited_for_for_minutes(encode, receive, on_demand):
    packets, pictures = encode(130, g="120", sc_threshold="0")
    frames = receive(packets[1:], on_demand, fps=1)
    assert len(frames) == 10
    assert are_the_last(frames, pictures)
    assert np.array_equal(
        decoded(io.BytesIO(as_mp4(buffered(frames).around(frames[5].stream_s, 9, 9))))[0][1], pictures[120]
    )


@both_ways
def test_a_gradual_refresh_is_joined_and_any_frame_can_be_decoded_later(encode, receive, monkeypatch, on_demand):
    """The refresh at frame 80 begins where the frames' numbers wrap around."""
    monkeypatch.setattr(packet_reader, "MOST_GROUP_PACKETS", 40)
    packets, pictures = encode(180, **REFRESH)
    frames = receive(packets[75:], on_demand)
    assert len(frames) == 80
    assert are_the_last(frames, pictures)
    clip = decoded(io.BytesIO(as_mp4(buffered(frames).around(frames[-11].stream_s, 0.85, 5))))
    assert np.array_equal([picture for _, picture in clip], pictures[-19:])


def test_a_key_frame_that_lost_a_packet_while_the_stream_was_opened_is_not_used(encode, receive):
    packets, pictures = encode(40, g="20", slices="3", sc_threshold="0")
    frames = receive(packets, loses=lambda connection, number: number == 4)
    assert len(frames) == 20
    assert are_the_last(frames, pictures)


def test_an_rtsps_camera_is_known_by_its_first_certificate(encode, tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("factory.example").configure_cert(tls)
    with closing(ScriptedCamera(encode(20)[0], tls=tls)) as camera:
        source = Source.of(Site(state=tmp_path, cameras=[{"name": "quay", "source": camera.url}]).cameras[0])
        with closing(read_frames(source)) as frames:
            assert next(frames).picture.size
        trustme.CA().issue_cert("factory.example").configure_cert(tls)
        with pytest.raises(HullprintError, match="certificate has changed"):
            read_frames(source)
