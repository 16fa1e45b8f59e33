"""How long the console's pages take in a small and in a large gallery: `python -m tests.benchmarks.pages`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from edge.identity.claims import describing, founding
from edge.identity.derivation import Identities
from edge.store.comparisons import StoredCandidate
from edge.store.database import open_state
from edge.store.packing import pack_embedding
from tests.benchmarks.large_gallery import median_ms
from tests.browser import chromium, tab
from tests.edge.painted import RED, Harbour
from tests.support import Node, free_port, wait_for

SIZES, LOADS = (100, 100_000), 21
_OPEN = """(place) => new Promise((shown) => {
    new MutationObserver(() => shown()).observe(document.querySelector("main"), { childList: true });
    location.hash = place;
})"""


def fill(state, size):
    """Copies of one painted vessel, each with a name, a view, three passages and a pair to review."""
    with open_state(state) as database:
        (harbour := Harbour(database)).sail(RED)
        gallery, (red,) = harbour.gallery, harbour.ids()
        (view,) = gallery.observations.views(red)
        crops = gallery.observations.crops(view)[:1]
        embedding = pack_embedding(gallery.model_id, gallery.observations.get(view).embedding)
        seen = gallery.passages.own_data(view)
        with gallery.transaction():
            for number in range(1, size):
                tracks = [str(uuid4()) for _ in range(3)]
                for track in tracks:
                    gallery.passages.record(seen.model_copy(update={"track_id": track}), 0, 1, ended=True)
                claims = founding(tracks, "models")
                vessel = claims[0].vessel_id
                gallery.observations.keep(track := tracks[0], crops, embedding)
                gallery.comparisons.keep(track, [1], [StoredCandidate(red, 0.5, view, [1])], doubtful=1)
                Identities(gallery).say([*claims, describing([vessel], "name", f"Anna {number}")])
            database.execute("DELETE FROM outbox")  # or the daemon would be busy with these events
    return vessel, track


def measure(browser, size):
    waiting = {"name": "east", "source": f"rtsp://127.0.0.1:{free_port()}/live"}
    with TemporaryDirectory() as folder, Node(Path(folder), cameras=[waiting]) as node:
        vessel, track = fill(node.state, size)
        wait_for(node.start().health)
        places = {"live": "live/", "vessels": "vessels/", "search": "vessels/anna", "vessel": f"vessel/{vessel}"}
        places |= {"passage": f"passage/{track}", "review": "review/", "watchlist": "watchlist/"}
        with tab(browser, node.url) as page:
            page.goto("/#/review")
            page.wait_for_selector("h1")
            return {
                name: median_ms(lambda load, place=place: page.evaluate(_OPEN, f"#/{place}/{load}"), range(LOADS))[0]
                for name, place in places.items()
            }


def main():
    with chromium() as browser:
        rows = {size: measure(browser, size) for size in SIZES}
    print(f"| vessels | {' | '.join(rows[SIZES[0]])} |\n|{' --- |' * (1 + len(rows[SIZES[0]]))}")
    for size, times in rows.items():
        print(f"| {size:,} | {' | '.join(f'{one:.0f}' for one in times.values())} |")


if __name__ == "__main__":
    main()
