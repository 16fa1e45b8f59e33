"""Real servers on loopback, for one test or one benchmark."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg
import trustme

from tests.support import ROOT, free_port, is_listening, need, wait_for

AS_ROOT = os.geteuid() == 0
SERVERS_ADVICE = "install micromamba, and run `make servers`"
OLDEST_PGVECTOR = (0, 7)


def program(name, advice):
    found = shutil.which(name, path=os.pathsep.join([str(ROOT / ".servers/bin"), os.environ["PATH"], "/usr/sbin"]))
    need(found, f"{name} is absent: {advice}")
    return found


class Mosquitto:
    def __init__(self, folder):
        self._program = program("mosquitto", "install mosquitto")
        program("mosquitto_sub", "install mosquitto-clients")
        folder.mkdir()
        self.folder = folder
        self.port = free_port()
        self._broker = None
        self._subscribers = []
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, *settings):
        as_root = ["user root"] if AS_ROOT else []  # otherwise Mosquitto changes user, and cannot read the test's files
        lines = [*as_root, f"listener {self.port} 127.0.0.1", *(settings or ["allow_anonymous true"])]
        (self.folder / "conf").write_text("\n".join(lines) + "\n")
        self._broker = subprocess.Popen([self._program, "-c", self.folder / "conf"], stderr=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port))

    def stop(self):
        if self._broker:
            self._broker.terminate()
            self._broker.wait()

    def subscribe(self, *login):
        """Start `mosquitto_sub`. Returns a function that gives each (topic, payload) heard so far."""
        heard = self.folder / f"heard-{len(self._subscribers)}"
        options = ["-h", "127.0.0.1", "-p", str(self.port), *login]
        subprocess.run(["mosquitto_pub", *options, "-r", "-t", "ready", "-m", "yes"], check=True)
        with heard.open("w") as lines:
            topics = ["-t", "hullprint/#", "-t", "homeassistant/#", "-t", "ready"]
            self._subscribers.append(
                subprocess.Popen(["mosquitto_sub", *options, "-q", "1", "-v", *topics], stdout=lines)
            )
        wait_for(lambda: "ready yes" in heard.read_text())
        return lambda: [tuple(line.split(" ", 1)) for line in heard.read_text().split("\n")[:-1] if line != "ready yes"]

    def close(self):
        self.stop()
        for process in self._subscribers:
            process.kill()
            process.wait()


class MediaMtx:
    """Anyone may publish; reading needs the user `viewer`."""

    PASSWORD = "p@ss#w0rd"

    def __init__(self, folder):
        self.port = free_port()
        rtp_port = _even_udp_port()
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "viewer", "pass": self.PASSWORD, "permissions": [{"action": "read"}]},
        ]
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtpAddress": f"127.0.0.1:{rtp_port}",
            "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
            "rtspTransports": ["tcp", "udp"],
            "authInternalUsers": users,
            "paths": {"all_others": {}},
        }
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen([program("mediamtx", SERVERS_ADVICE)], cwd=folder, stdout=log)
        self.pid = self._process.pid
        wait_for(lambda: is_listening(self.port))

    def camera(self, name, **settings):
        source = f"rtsp://127.0.0.1:{self.port}/{name}"
        return {"name": name, "source": source, "user": "viewer", "password": self.PASSWORD} | settings

    def close(self):
        self._process.kill()
        self._process.wait()


def _even_udp_port():
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            if (port := probe.getsockname()[1]) % 2 == 0:
                return port


class Postgres:
    def __init__(self, *settings):
        self._programs = Path(program("pg_ctl", SERVERS_ADVICE)).resolve().parent
        if AS_ROOT:  # PostgreSQL refuses to run as root
            can_run = subprocess.run(["test", "-x", self._programs / "initdb"], user="nobody").returncode == 0
            need(
                can_run, f"the user nobody cannot run {self._programs}/initdb: run the tests as another user than root"
            )
        self.folder = Path(tempfile.mkdtemp(prefix="hullprint-"))
        self.port = free_port()
        self._url = f"postgresql://hullprint@127.0.0.1:{self.port}"
        self._databases = count()
        self._settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *settings]
        if AS_ROOT:
            shutil.chown(self.folder, "nobody")
        self._run("initdb", "--auth=trust", "--username=hullprint", "--encoding=UTF8", "--no-sync")
        self.start()
        if not (has_pgvector := self._pgvector_version() >= OLDEST_PGVECTOR):
            self.close()
        need(has_pgvector, f"the PostgreSQL in {self._programs} has no pgvector, or too old a one: {SERVERS_ADVICE}")

    def start(self):
        self._run("pg_ctl", "start", "--log=log", "-o", " ".join(f"-c {one}" for one in self._settings))

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        name = f"gallery{next(self._databases)}"
        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._url}/{name}"

    def close(self):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def _pgvector_version(self):
        with psycopg.connect(f"{self._url}/postgres") as connection:
            query = "SELECT default_version FROM pg_available_extensions WHERE name = 'vector'"
            found = connection.execute(query).fetchone()
        return tuple(map(int, found[0].split("."))) if found else ()

    def _run(self, name, *arguments):
        line = [self._programs / name, "--pgdata=data", *arguments]
        user = "nobody" if AS_ROOT else None
        subprocess.run(line, cwd=self.folder, user=user, check=True, stdout=subprocess.DEVNULL)


class Nginx:
    """A TLS proxy in front of a daemon's port, with the configuration that the project ships."""

    def __init__(self, folder, daemon_port):
        folder.mkdir()
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        certificate = trustme.CA().issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(folder / "certificate.pem")
        certificate.private_key_pem.write_to_path(folder / "key.pem")
        server = (ROOT / "deploy/nginx.conf").read_text()
        server = server.replace("listen 443", f"listen 127.0.0.1:{port}").replace(":8470;", f":{daemon_port};")
        server = server.replace("/etc/hullprint", str(folder))
        buffers = "".join(f"{one}_temp_path {folder};" for one in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        user = "user root;" if AS_ROOT else ""  # otherwise nginx looks for the group `nobody`, which Debian lacks
        main = f"{user} daemon off; master_process off; pid {folder}/pid; events {{}}"
        (folder / "conf").write_text(f"{main} http {{ access_log off; {buffers}\n{server}}}")
        line = [program("nginx", SERVERS_ADVICE), "-e", folder / "log", "-c", folder / "conf"]
        self._process = subprocess.Popen(line)
        wait_for(lambda: is_listening(port))

    def close(self):
        self._process.kill()
        self._process.wait()
