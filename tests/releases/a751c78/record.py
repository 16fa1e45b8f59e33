"""Wrote results.json, surface.json and stored.tar.xz in this folder. It imports the modules of release a751c78.

To run it, go to a checkout of that release with `make servers` done, and give `PYTHONPATH=. python PATH/record.py`.
Everything is made by that release's commands and routes, with its starter and the text models, on drawn ships.

| in stored.tar.xz | holds | in results.json |
| --- | --- | --- |
| state/ | the node `harbour`, after the story in `record_harbour` | answers, waiting_events, list, export, story |
| backup.sqlite | a backup of it | the same |
| shared.sql | a dump of a shared gallery | shared.list |
| north/ | a copy of `harbour` that joined that gallery, and has sent everything | shared.north |
| south/ | a second node, which went on while the database was down | shared.south |
| access/ | the files of an account and of an added camera, which any state folder can take | access |
| photographs/ | the photographs that were enrolled | |
"""

import hashlib
import json
import runpy
import shutil
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import pymap3d
from PIL import Image

from edge.cli.main import app
from edge.core.lens import Lens
from edge.core.scaling import resized
from edge.core.settings import Pose, Site
from edge.mqtt.schemas import asyncapi
from edge.synthetic import harbour
from edge.synthetic.ships import draw_ship
from export import cli as export_cli
from tests.servers import Postgres, program
from tests.support import Node, free_port, run, text_models, wait_for, write_video
from trainer import cli as trainer_cli
from trainer.detector.recipe import DetectorRecipe
from trainer.recipes.identity import IdentityRecipe
from trainer.retraining.recipe import RetrainingRecipe
from trainer.verifier.recipe import VerifierRecipe

HERE = Path(__file__).resolve().parent
surface = SimpleNamespace(**runpy.run_path(HERE.parent / "surface.py"))

VIEW = replace(harbour.CAMERAS["quay"], leftward=False)
POSE = {"latitude": 54.3, "longitude": 10.1, "height_m": 12, "heading": 0, "field_of_view": 60}
AREAS = {
    "lines": {"mouth": [[0.5, 1], [0.5, 0]]},
    "directions": {"mouth": {"left_to_right": "inbound", "right_to_left": "outbound"}},
    "zones": {"pontoon": [[0.2, 0.5], [0.8, 0.5], [0.8, 1], [0.2, 1]]},
    "berths": ["pontoon"],
    "pose": POSE,
}
# Each has the stern of one drawing and the bow of another, an order of the colour channels, and its painted text.
SHIPS = {
    "ferry": ("ferry", "ferry", [0, 1, 2], ""),
    "freighter": ("freighter", "freighter", [0, 1, 2], ""),
    "silent freighter": ("freighter", "freighter", [0, 1, 2], ""),
    "tanker": ("tanker", "tanker", [1, 0, 2], ""),
    "launch": ("tug", "tug", [2, 1, 0], "VE 8784"),
    "coaster": ("freighter", "tug", [0, 1, 2], "NORDSTERN"),
    "tender": ("ferry", "tanker", [1, 0, 2], "PELIKAN"),
    "barge": ("tug", "freighter", [0, 2, 1], ""),
    "pilot": ("tanker", "ferry", [2, 1, 0], ""),
}
AIS = {"freighter": {"mmsi": 211000002, "shipname": "BALTIC TRADER", "shiptype": 70, "to_bow": 20, "to_stern": 10}}
WARY = {"returning_share": 1e-6}  # the ships are drawn from the same few parts, and must not pass for each other
LENIENT = {"returning_share": 0.01}  # painted text limits the evidence for a return
DOUBTFUL = WARY | {"match_probability": 1 - 1e-15}  # with this a return is not matched, and waits for review
LISTS = ["vessels", "passages", "crossings", "stays", "watchlist", "watchlist/rows", "fleet", "alerts", "non-vessels"]
LISTS += ["corrections", "review", "review/next", "cameras/quay/areas"]
HOURS = count()


def drawn(name):
    *drawings, channels, text = SHIPS[name]
    stern, bow = map(draw_ship, drawings)
    ship = np.zeros((max(len(stern), len(bow)), *stern.shape[1:]), np.uint8)
    ship[-len(stern) :, :500] = stern[:, :500]
    ship[-len(bow) :, 500:] = bow[:, 500:]
    ship = np.ascontiguousarray(ship[..., [*channels, 3]])
    cv2.putText(ship, text, (590, len(ship) - 22), cv2.FONT_HERSHEY_SIMPLEX, 1.7, (255, 255, 255, 255), 5, cv2.LINE_AA)
    return resized(ship, VIEW.ship_px, len(ship) * VIEW.ship_px / ship.shape[1])


def frame(ship, progress, number=0):
    """The water is smoothed, so that the stored pictures are small."""
    picture = cv2.GaussianBlur(harbour._background(VIEW, number), (0, 0), 3)
    harbour._paste_ship(picture, ship, VIEW, progress)
    cv2.putText(picture, "SYNTHETIC", (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return picture


def ais_report(name, progress, at):
    x = (progress * (harbour.WIDTH + VIEW.ship_px) - VIEW.ship_px / 2) / harbour.WIDTH
    lens = Lens(Pose(**POSE), harbour.WIDTH / harbour.HEIGHT)
    (azimuth,), (elevation,) = lens.direction(np.array([[x, VIEW.waterline / harbour.HEIGHT]]))
    distance_m = POSE["height_m"] / np.sin(np.radians(-elevation))
    place = pymap3d.aer2geodetic(azimuth, elevation, distance_m, POSE["latitude"], POSE["longitude"], POSE["height_m"])
    motion = {"lat": float(place[0]), "lon": float(place[1]), "speed": 21.7, "course": 90}
    return json.dumps({"class": "AIS", "type": 19, "timestamp": at.isoformat()} | motion | AIS[name])


def play(node, *names, moor=None, **settings):
    """The ships pass in turn, an hour after the last recording. Returns each one's last identity event.

    With `moor`, they stop at the pontoon, and then "leave" or "stay".
    """
    start = datetime(2026, 12, 28, 6, tzinfo=UTC) + timedelta(hours=next(HOURS))
    steps = np.linspace(0, 1, 10 * harbour.FPS)
    if moor:
        steps = [*steps[:25], *[0.5] * 75, *(steps[25:] if moor == "leave" else [])]
    pictures, reports = [], []
    for name in names:
        ship = drawn(name)
        for progress in [*steps, *[0] * 35 * (moor != "stay")]:
            if name in AIS and progress:
                reports.append(ais_report(name, progress, start + timedelta(seconds=len(pictures) / harbour.FPS)))
            pictures.append(frame(ship, progress, len(pictures)))
    (node.folder / "ais.json").write_text("\n".join(reports[:: harbour.FPS]) + "\n")
    camera = {"name": "quay", "source": write_video(node.folder / "quay.mp4", pictures), "start": start} | AREAS
    usual = {"identity": WARY, "evidence": {"frame": False, "clip_s": 0}}
    node.configure(cameras=[camera], ais={"source": node.folder / "ais.json"} if reports else {}, **usual | settings)
    earlier = len(node.of_kind("identity"))
    node.start().finish()
    last = list({one["track_id"]: one for one in node.of_kind("identity")[earlier:]}.values())
    assert len(last) == len(names), (names, last)
    print(
        *(f"{name}: {one['vessel_id']} {one['probability']}" for name, one in zip(names, last, strict=True)), sep="\n"
    )
    return [SimpleNamespace(vessel=one["vessel_id"], track=one["track_id"]) for one in last]


@contextmanager
def console(node):
    """The daemon with its camera offline. Yields a function that calls the API."""
    node.configure(cameras=[{"name": "quay", "source": f"rtsp://127.0.0.1:{free_port()}/live"} | AREAS], ais={})
    wait_for(node.start().health)
    with httpx.Client(base_url=f"{node.url}/api", trust_env=False, timeout=60) as client:

        def api(method, route, content=None, **body):
            answer = client.request(method, route, content=content, json=body or None)
            assert answer.is_success, (route, answer.text)
            return answer.json() if answer.content else None

        yield api
    node.stop()


def answers_of(node, api):
    """What the API says of everything. A picture is recorded as its checksum."""
    routes = LISTS + [f"vessels/{one['vessel_id']}" for one in api("GET", "vessels")]
    routes += [f"vessels/{old}" for route in routes[len(LISTS) :] for old in api("GET", route)["former_ids"]]
    passages = [f"passages/{one['track_id']}" for one in api("GET", "passages")]
    routes += passages + [f"{one}/evidence" for one in passages]
    pictures = [f"{one}/{end}" for one in passages for end in ("picture", "picture?view=true", "texts/0", "frame.jpg")]
    pictures += [f"non-vessels/{one['number']}/picture" for one in api("GET", "non-vessels")]
    served = {f"/api/{route}": node.get(f"/api/{route}") for route in pictures}
    return {
        "answers": {f"/api/{route}": api("GET", route) for route in routes},
        "pictures": {route: hashlib.sha256(one.content).hexdigest() for route, one in served.items() if one.is_success},
    }


def queues_of(node):
    with closing(sqlite3.connect(node.state / "hullprint.sqlite")) as database:
        events = database.execute("SELECT topic, event FROM outbox ORDER BY sequence").fetchall()
        unsent = database.execute("SELECT kind, key FROM unshared ORDER BY sequence").fetchall()
    return {"waiting_events": [(topic, json.loads(event)) for topic, event in events], "unsent_changes": unsent}


def new_node(folder, name, **settings):
    no_broker = {"url": f"mqtt://127.0.0.1:{free_port()}"}  # so that every event stays in the outbox
    usual = {"text": {"models": text_models()}, "stays": {"arrival_s": 5}, "limits": {"picture_days": None}}
    return Node(folder, "edge", node=name, backend="cpu", time_zone="UTC", mqtt=no_broker, **usual | settings)


def enrol_photographs(node):
    album = node.folder / "photographs/Pilot 3"
    album.mkdir(parents=True)
    ship = drawn("pilot")
    left = (harbour.WIDTH - VIEW.ship_px) // 2
    crop = frame(ship, 0.5)[VIEW.waterline - len(ship) : VIEW.waterline, left : left + VIEW.ship_px]
    Image.fromarray(crop).save(album / "starboard.jpg")
    Image.fromarray(crop[:, ::-1]).save(album / "port.jpg")
    run("edge", "gallery", "enrol", album.parent, "--cropped", "--config", node.config)


def record_harbour(node):
    """Returns the ids and numbers that each step of the story concerns."""
    with console(node) as api:
        api("POST", "fleet/import", "name,registration,type,length\nAnna Maria,VE 8784,tug,21.4\nNordstern,,tug,19\n")
        api("PUT", "cameras/quay/zones/drawn", points=[[0, 0.6], [1, 0.6], [1, 1], [0, 1]])
        api("POST", "watchlist", kind="name", value="Nordstern", note="Dues unpaid")
        api("POST", "watchlist", kind="mmsi", value="211000009", name="Seeadler", note="Example")
    ferry, freighter, tanker, launch, coaster, forgotten = play(
        node, "ferry", "freighter", "tanker", "launch", "coaster", "tender"
    )
    with console(node) as api:
        particulars = {"mmsi": "211000001", "registration": "KI 1234", "ship_type": "ferry", "length_m": 42.5}
        api("PATCH", f"vessels/{ferry.vessel}", name="Möwe II", notes="Synthetic ferry", **particulars)
        api("POST", "watchlist", kind="vessel", value=ferry.vessel, note="Example")
        api("DELETE", f"vessels/{forgotten.vessel}")
    (stay,) = play(node, "ferry", moor="leave", evidence={"frame": True, "clip_s": 0})

    (second_tanker,) = play(node, "tanker", identity=DOUBTFUL)
    third_tanker, launch_again, freighter_again = play(node, "tanker", "launch", "freighter", identity=LENIENT)
    assert (launch_again.vessel, freighter_again.vessel) == (launch.vessel, freighter.vessel)
    assert second_tanker.vessel != tanker.vessel == third_tanker.vessel
    assert node.of_kind("vessel.merged")[-1]["from_vessel_id"] == second_tanker.vessel

    said_yes, said_no, merged = play(node, "ferry", "silent freighter", "tanker", identity=DOUBTFUL)
    with console(node) as api:
        yes = api("POST", f"review/{said_yes.track}", vessel_id=ferry.vessel, same=True)
        no = api("POST", f"review/{said_no.track}", vessel_id=freighter.vessel, same=False)
        while not (own_id := api("GET", f"passages/{said_no.track}")["vessel_id"]):  # it has further candidates
            (candidate, *_) = api("GET", f"review/next?prefer={said_no.track}")["candidates"]
            api("POST", f"review/{said_no.track}", vessel_id=candidate["vessel_id"], same=False)
        said_no.vessel = own_id
        api("PATCH", f"vessels/{merged.vessel}", name="Berta", notes="Named before her merge")
        api("POST", f"vessels/{tanker.vessel}/merge", other_vessel_id=merged.vessel)
        split = api("POST", f"vessels/{launch.vessel}/split", track_ids=[launch_again.track])
        api("POST", f"passages/{freighter_again.track}/assign", vessel_id=said_no.vessel)
        api("POST", f"vessels/{launch.vessel}/merge", other_vessel_id=coaster.vessel)
        undone = api("GET", "corrections")[0]["number"]
        api("POST", f"corrections/{undone}/undo")
        api("POST", f"alerts/{api('GET', 'alerts')[-1]['number']}/acknowledge", note="Seen by the watch")
    marked, uncertain = play(node, "barge", "silent freighter", identity=DOUBTFUL)
    (moored,) = play(node, "ferry", moor="stay", identity=DOUBTFUL)
    enrol_photographs(node)
    with console(node) as api:
        api("POST", f"vessels/{marked.vessel}/not-a-vessel")
    return {
        "named and watched": ferry.vessel,
        "with an MMSI from AIS": freighter.vessel,
        "listed by its number": launch.vessel,
        "listed and watched by its name": coaster.vessel,
        "forgotten": forgotten.vessel,
        "not a vessel": marked.vessel,
        "stayed and left": stay.track,
        "still at the berth": moored.track,
        "merged by the daemon": {"kept": tanker.vessel, "gone": second_tanker.vessel},
        "merged by an operator": {"kept": tanker.vessel, "gone": merged.vessel},
        "answered yes": {"track": said_yes.track, "vessel": ferry.vessel} | yes,
        "answered no": {"track": said_no.track, "vessel": freighter.vessel} | no,
        "split": {"track": launch_again.track, "from": launch.vessel, "to": split["vessel_id"]},
        "assigned": {"track": freighter_again.track, "from": freighter_again.vessel, "to": said_no.vessel},
        "merged and undone": {"vessels": [launch.vessel, coaster.vessel], "correction": undone},
        "left to review": [uncertain.track, moored.track],
    }


def record_shared_gallery(folder, story):
    shutil.copytree(folder / "state", folder / "north/state")
    with closing(Postgres()) as server:
        url = server.new_database()
        with (
            new_node(folder / "north", "harbour", gallery=url) as north,
            new_node(folder / "south", "south", gallery=url) as south,
        ):
            run("edge", "gallery", "share", "--config", north.config)
            fetched, enrolled = play(south, "coaster", "barge", identity=LENIENT)
            assert fetched.vessel == story["listed and watched by its name"]
            with console(south) as api:
                api("PATCH", f"vessels/{fetched.vessel}", notes="Written in the south")
                wait_for(lambda: not queues_of(south)["unsent_changes"])
            with console(north) as api:
                wait_for(lambda: api("GET", f"vessels/{fetched.vessel}")["notes"])
                api("PATCH", f"vessels/{fetched.vessel}", name="Named in the north")  # the south never receives it
                wait_for(lambda: not queues_of(north)["unsent_changes"])
                results = {"north": answers_of(north, api)}
            listed = run("edge", "gallery", "list", "--json", "--config", north.config).stdout.splitlines()
            dump = [program("pg_dump", "run `make servers`"), "--no-owner", "--file", folder / "shared.sql", url]
            subprocess.run(dump, check=True)

            server.crash()
            (unsent,) = play(south, "tender")
            with console(south) as api:
                api("PATCH", f"vessels/{enrolled.vessel}", name="Not yet sent")
                api("POST", f"vessels/{enrolled.vessel}/merge", other_vessel_id=unsent.vessel)
                results["south"] = answers_of(south, api)
    results = {name: results[name] | queues_of(node) for name, node in (("north", north), ("south", south))}
    steps = {"fetched by the south": fetched.vessel, "unsent merge": {"kept": enrolled.vessel, "gone": unsent.vessel}}
    return results | {"list": listed, "story": steps | {"unsent passage": unsent.track}}


def record_access(folder):
    account = {"name": "Anke", "role": "administrator", "password": "an example password"}
    with new_node(folder, "access") as node, console(node) as api:
        api("PUT", "cameras/added", source="rtsp://127.0.0.1:9/live", user="viewer", password="example")
        cameras = [one for one in api("GET", "cameras") if one["added"]]
        api("POST", "accounts", **account)
    return {"account": account, "cameras": cameras}


def record_surface(node, api):
    schemas = {path.stem: json.loads(path.read_text()) for path in sorted(Path("docs/schemas").iterdir())}
    del schemas["asyncapi"]
    settings = (Site, IdentityRecipe, DetectorRecipe, RetrainingRecipe, VerifierRecipe)
    return {
        "commands": surface.commands(app, "hullprint")
        | surface.commands(trainer_cli.app, "trainer")
        | surface.commands(export_cli.app, "export"),
        "topics": {name: channel["address"] for name, channel in asyncapi()["channels"].items()},
        "events": {name: surface.fields(schema) for name, schema in schemas.items()},
        "settings": {model.__name__: surface.fields(model.model_json_schema()) for model in settings},
        "routes": surface.routes(api("GET", "openapi.json")),
        "health": list(node.health()),
        "status": list(api("GET", "status")),
        "metrics": [line for line in node.get("/metrics").text.splitlines() if line.startswith("# TYPE hullprint")],
    }


def main():
    folder = Path(tempfile.mkdtemp())
    print(folder)
    with new_node(folder, "harbour") as node:
        story = record_harbour(node)
        with console(node) as api:
            results = {"story": story, "camera": AREAS} | answers_of(node, api)
            listed = record_surface(node, api)
    results |= queues_of(node)
    results["list"] = run("edge", "gallery", "list", "--json", "--config", node.config).stdout.splitlines()
    results["export"] = run("edge", "gallery", "export", "--config", node.config).stdout.splitlines()
    run("edge", "gallery", "backup", folder / "backup.sqlite", "--evidence", "--config", node.config)
    results["shared"] = record_shared_gallery(folder, story)
    results["access"] = record_access(folder / "access")

    for name, content in (("surface", listed), ("results", results)):
        (HERE / f"{name}.json").write_text(json.dumps(content, ensure_ascii=False) + "\n")
    with tarfile.open(HERE / "stored.tar.xz", "w:xz", preset=9) as archive:
        for name in ("state", "backup.sqlite", "shared.sql", "photographs"):
            archive.add(folder / name, name)
        for name in ("north", "south"):
            archive.add(folder / name / "state", name)
        for name in ("accounts.sqlite", "cameras.json"):
            archive.add(folder / "access/state" / name, f"access/{name}")


if __name__ == "__main__":
    main()
