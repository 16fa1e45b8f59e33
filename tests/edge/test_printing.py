import os
import subprocess
import threading
from contextlib import closing

from edge.core.printing import BackgroundWriter
from edge.identity.corrections import Corrections
from tests.edge.painted import RED, Harbour
from tests.edge.test_snapshots import MIDDLE, upload
from tests.support import PATIENCE_S, ROOT, Node, command, of_kind, read_events


def test_the_daemon_outlives_its_reader_and_a_name_that_cannot_be_encoded(tmp_path, database):
    harbour = Harbour(database)
    harbour.sail(RED)
    Corrections(harbour.gallery).edit(harbour.ids()[0], name="Łabędź")
    harbour.tick()  # so that the daemon has none of these events left to print
    node = Node(tmp_path / "node")
    node.state.mkdir()
    database.execute("VACUUM INTO ?", (str(node.state / "hullprint.sqlite"),))
    folder = upload(tmp_path / "quay", "20260304_100000.jpg", (RED, MIDDLE)).parent
    place = ["--config", node.config, "--events", node.folder / "events", "--no-web"]
    line = command("tests.edge.painted", "run", "--snapshots", "--follow", folder, *place)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    with node:
        node.process = subprocess.Popen(line, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        node.process.stdout.readline()
        assert rb"(\u0141ab\u0119d\u017a)" in node.process.stdout.readline()
        node.process.stdout.close()
        upload(folder, "20260304_110000.jpg", (RED, MIDDLE))
        assert any(b"Cannot write to standard output" in line for line in node.process.stderr)
        node.process.terminate()
        assert node.process.wait(PATIENCE_S) == 0
    assert [one["name"] for one in of_kind(read_events(node.folder / "events"), "identity")] == ["Łabędź"] * 2


def test_a_reader_that_reads_nothing_does_not_block_the_writer(monkeypatch, caplog):
    monkeypatch.setattr("edge.core.printing.CLOSE_TIMEOUT_S", 0.01)
    reading, writing = os.pipe()

    def print_much():
        with closing(BackgroundWriter(stream, "standard output")) as writer:
            for _ in range(20_000):
                writer.write("x" * 99 + "\n")

    with os.fdopen(writing, "w") as stream, os.fdopen(reading, "rb") as reader:
        printer = threading.Thread(target=print_much, daemon=True)
        printer.start()
        printer.join(PATIENCE_S)
        assert not printer.is_alive()
        assert caplog.text.count("lines are left out") == 1
        (blocked,) = [one for one in threading.enumerate() if one.name == "standard output"]
        reader.close()
        blocked.join(PATIENCE_S)  # before its file descriptor can become another test's
