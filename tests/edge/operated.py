"""A painted harbour with the API that operators use."""

from fastapi.testclient import TestClient

from edge.alerts.watchlist import Watchlist
from edge.identity.revisions import Revisions
from edge.web.api import build_api
from tests.edge.painted import Harbour

AMBER = (255, 205, 0)  # somewhat like RED
MINT = (120, 255, 170)  # somewhat like AMBER
BARELY_RED = (255, 180, 0)


class Operated:
    """Adds an operator to a `Harbour`."""

    @property
    def api(self):
        if "_api" not in vars(self):
            self._api = TestClient(build_api(self.pipeline, dict), "http://localhost/api")
        return self._api

    def get(self, route):
        return self.api.get(route).raise_for_status().json()

    def post(self, route, **body):
        return self.api.post(route, json=body).raise_for_status().json()

    def tracks(self):
        """The oldest first."""
        return [one for (one,) in self.gallery.sql.execute("SELECT track_id FROM passages ORDER BY rowid")]

    def owners(self):
        return [self.gallery.passages.standing(one)[0] for one in self.tracks()]

    def last_correction(self):
        return self.get("/corrections")[0]["number"]

    def answer(self, same, index=0):
        pair = self.get("/review")[index]
        route = f"/review/{pair['passage']['track_id']}"
        return self.post(route, vessel_id=pair["candidate"]["vessel_id"], same=same)["correction"]

    def merge(self, first, second):
        self.post(f"/vessels/{first}/merge", other_vessel_id=second)
        return self.last_correction()

    def split(self, vessel_id, *track_ids, **options):
        return self.post(f"/vessels/{vessel_id}/split", track_ids=track_ids, **options)["vessel_id"]

    def edit(self, vessel_id, **details):
        self.api.patch(f"/vessels/{vessel_id}", json=details).raise_for_status()

    def undo(self, number):
        self.api.post(f"/corrections/{number}/undo").raise_for_status()
        return self.last_correction()

    def revise(self, revision):
        """As the daemon does when its scorer proposes this."""
        with self.gallery.transaction():
            Revisions(self.gallery, self.pipeline.recogniser).apply(revision)

    def name_and_watch(self, vessel_id):
        self.edit(vessel_id, name="Blue", notes="Owes dues")
        Watchlist(self.gallery).add("vessel", vessel_id, "Suspect")

    def contents(self):
        """All that an operator sees, but for the history and the former ids."""
        vessels = [self.get(f"/vessels/{one['vessel_id']}") | {"former_ids": None} for one in self.get("/vessels")]
        questions = [(one["passage"]["track_id"], one["candidate"]["vessel_id"]) for one in self.get("/review")]
        return vessels, self.get("/passages"), questions, self.get("/watchlist")


class OperatedHarbour(Operated, Harbour):
    def __init__(self, database, *passages, **settings):
        """Each passage is a colour, or a list of those that pass side by side."""
        super().__init__(database, **settings)
        for colours in passages:
            self.sail(*(colours if isinstance(colours, list) else [colours]))
        self.vessels = self.ids()
