"""A merge that can be taken back."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from edge.gallery.corrections import Corrections
from edge.gallery.gallery import DETAILS, Gallery

_WATCH = "SELECT note FROM watchlist WHERE kind = 'vessel' AND key = ?"


@dataclass(frozen=True)
class Merger:
    """What was before it, as JSON can hold it."""

    kept: dict[str, Any]
    gone: dict[str, Any]
    merged: dict[str, Any]
    tracks: list[str]  # this and the next two are those of the vessel that has gone
    verdicts: list[tuple[str, bool, str]]
    corrections: list[int]
    watch_notes: dict[str, str]  # by the ids of those that were watched
    began_watch: bool

    @classmethod
    def make(cls, gallery: Gallery, *pair: str) -> Self:
        sql, corrections = gallery.sql, Corrections(gallery)
        kept, gone = sorted(map(corrections.vessel, pair), key=lambda one: (one.enrolled_at, one.id))
        query = "SELECT verdict, confirmed, track_id FROM sightings WHERE vessel_id = ? ORDER BY first_at"
        verdicts = list(map(tuple, sql.execute(query, (gone.id,))))
        tracks = list(dict.fromkeys([*(one[-1] for one in verdicts), *corrections.tracks_of(gone.id)]))
        numbers = [one for (one,) in sql.execute("SELECT number FROM corrections WHERE vessel_id = ?", (gone.id,))]
        notes = {one: note for one in pair for (note,) in sql.execute(_WATCH, (one,))}
        merged = corrections.vessel(gallery.merge(*pair))
        began_watch = kept.id not in notes and bool(sql.execute(_WATCH, (kept.id,)).fetchall())
        return cls(asdict(kept), asdict(gone), asdict(merged), tracks, verdicts, numbers, notes, began_watch)

    def take_back(self, gallery: Gallery, vessel_id: str) -> None:
        """The vessel that had gone gets a new id. What was edited since the merge stays with the other."""
        sql, corrections = gallery.sql, Corrections(gallery)
        own, now = corrections.tracks_of(vessel_id), asdict(corrections.vessel(vessel_id))
        new = corrections.split_off(vessel_id, [one for one in self.tracks if one in own])
        gallery.edit(new, **{name: self.gone[name] for name in DETAILS})
        gallery.edit(
            vessel_id, **{name: (self.kept if now[name] == self.merged[name] else now)[name] for name in DETAILS}
        )
        query = "UPDATE sightings SET verdict = ?, confirmed = ? WHERE track_id = ? AND vessel_id = ?"
        sql.executemany(query, ((*one, new) for one in self.verdicts))
        sql.executemany("UPDATE corrections SET vessel_id = ? WHERE number = ?", ((new, n) for n in self.corrections))
        # So that the answers before this one can be undone as well.
        sql.execute("UPDATE corrections SET undo = replace(undo, ?1, ?2) WHERE instr(undo, ?1)", (self.gone["id"], new))
        if self.began_watch:
            sql.execute("DELETE FROM watchlist WHERE kind = 'vessel' AND key = ?", (vessel_id,))
        if (note := self.watch_notes.get(self.gone["id"])) is not None:
            sql.execute("INSERT INTO watchlist VALUES (NULL, 'vessel', ?, '', ?)", (new, note))
