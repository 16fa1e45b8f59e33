"""What operators say about vessels and passages. Each correction is one act, which `undo` can take back."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from edge.core.assertions import Claim
from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.core.events import Action
from edge.core.lengths import read_length_m
from edge.core.mmsi import read_mmsi
from edge.core.names import LONGEST_NAME, clean_name, painted_key
from edge.identity.claims import correction, describing, founding, placing
from edge.identity.derivation import Identities
from edge.store.database import erase_deleted_content
from edge.store.gallery import Gallery
from edge.store.packing import unpack_readings
from edge.store.tracks import Track
from edge.store.vessels import Vessel

MAX_NOTES_LENGTH = 10_000

Typed = str | int | float | None


class Corrections:
    """Each method has a transaction of its own, unless the caller has begun one."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery

    def say(self, *claims: Claim) -> int:
        """One of the claims is the `correction`. Returns its number."""
        signed = [
            replace(one, value=one.value | {"by": self._gallery.user}) if one.kind == "correction" else one
            for one in claims
        ]
        return self._gallery.assertions.correction_number(Identities(self._gallery).say(signed)) or 0

    def edit(
        self,
        vessel_id: str,
        name: str | None = None,
        notes: str | None = None,
        previous: Mapping[str, Typed] = {},
        **particulars: Typed,
    ) -> None:
        """None leaves a value as it is, and empty text removes it. `FIELDS` lists the particulars.

        `previous` holds the values that the user saw. If someone has changed one since, the edit is refused.
        """
        with self._gallery.transaction():
            vessel = self._gallery.existing_vessel(vessel_id)
            ids = self._gallery.vessels.all_ids(vessel.id)
            acts: dict[Action, list[Claim]] = {}
            for field, typed in ({"name": name, "notes": notes} | particulars).items():
                shown, column, action, read = FIELDS[field]
                stored = getattr(vessel, shown) or None
                if typed is None or (value := _read(read, typed)) == stored:
                    continue
                seen = previous.get(field)
                if seen is not None and str(seen) != str(stored or "") and _read(read, seen) != stored:
                    raise ConflictError(f"Someone has changed its {field} meanwhile", "Read it again, and then save.")
                acts.setdefault(action, []).append(describing(ids, column, value))
                if field == "mmsi":  # the name and the type that came with the earlier one go too
                    acts[action] += self._untying(vessel)
            for action, claims in acts.items():
                new_name = claims[0].value["value"] if action == "named" else None
                self.say(*claims, correction(action, vessel.id, name=new_name))

    def untie(self, vessel_id: str) -> None:
        """Remove a wrong MMSI from a vessel and its passages, with the name and ship type that came from AIS."""
        with self._gallery.transaction():
            vessel = self._gallery.existing_vessel(vessel_id)
            if vessel.mmsi:
                removing = describing(self._gallery.vessels.all_ids(vessel.id), "given_mmsi", None)
                self.say(removing, *self._untying(vessel), correction("untied", vessel.id))

    def merge(self, first_id: str, second_id: str) -> int:
        """The older id stays. Returns the number of the correction."""
        with self._gallery.transaction():
            kept, gone = self.by_age(first_id, second_id)
            if kept == gone:
                raise HullprintError("These are one vessel already", "Choose another to merge with.")
            return self.say(Claim("same", None, kept, gone), correction("merged", kept, gone))

    def split(self, vessel_id: str, track_ids: Sequence[str], keep_identity: bool = False) -> str:
        """Move these passages or photographs to a new vessel, and return its id.

        With `keep_identity`, they keep the id, name, notes and watchlist entry, and all the others move instead.
        """
        with self._gallery.transaction():
            vessel = self._gallery.existing_vessel(vessel_id)
            chosen = set(track_ids)
            own = dict.fromkeys(self._gallery.tracks.shown(vessel.id))
            if foreign := chosen.difference(own):
                raise NotFoundError(f"{min(foreign)!r} is not a passage of this vessel", "Choose among its own.")
            if not chosen or len(chosen) == len(own):
                raise HullprintError("A split needs passages on both sides", "Choose some of them, and not all.")
            moved = [one for one in own if (one in chosen) != keep_identity]
            claims = founding(moved)
            if keep_identity:  # the others include those that have expired, and still give it an MMSI or a text
                tracks = self._gallery.tracks.of_vessel(vessel.id)
                claims += [placing(one.track_id, claims[0].vessel_id) for one in tracks if one.track_id not in own]
                claims += [claim for one in tracks if one.track_id in chosen for claim in self.placing(one, vessel)]
            new_id = str(claims[0].vessel_id)
            # It also stays apart from the very ids that its passages had, should their merge be undone.
            left_ids = dict.fromkeys([vessel.id, *(self.track(one).enrolment_id for one in moved)])
            apart = [Claim("different", None, new_id, one) for one in left_ids]
            self.say(*claims, *apart, correction("split", new_id, vessel.id, moved))
        return new_id

    def assign(self, track_id: str, vessel_id: str) -> int:
        """Only the passage moves, with what it has sent and what was read on it. Returns the correction's number."""
        with self._gallery.transaction():
            track = self.track(track_id)
            vessel = self._gallery.existing_vessel(vessel_id)
            other_id = None if track.vessel_id == vessel.id else track.vessel_id
            return self.say(*self.placing(track, vessel), correction("assigned", vessel.id, other_id, [track_id]))

    def assign_stay(self, stay_id: str, vessel_id: str) -> int:
        """Move all of its passages in one act. Returns the correction's number."""
        with self._gallery.transaction():
            if not (track_ids := self._gallery.stays.track_ids(stay_id)):
                raise NotFoundError(f"There is no stay {stay_id!r}", "It may have become a part of another.")
            vessel = self._gallery.existing_vessel(vessel_id)
            tracks = list(map(self.track, track_ids))
            other_id = next((one.vessel_id for one in tracks if one.vessel_id not in (None, vessel.id)), None)
            claims = [claim for one in tracks for claim in self.placing(one, vessel, track_ids)]
            return self.say(*claims, correction("assigned", vessel.id, other_id, track_ids))

    def enrol(self, track_id: str) -> str:
        """Make the passage a new vessel, and return its id."""
        with self._gallery.transaction():
            track = self.track(track_id)
            if self._is_only_track(track):
                raise HullprintError("This passage is a vessel of its own already", "Name it on the vessel's page.")
            if track.vessel_id:
                return self.split(track.vessel_id, [track_id])
            claims = founding([track_id])
            self.say(*claims, correction("enrolled", claims[0].vessel_id, track_ids=[track_id]))
            return str(claims[0].vessel_id)

    def correct_text(self, track_id: str, position: int, text: str) -> int:
        """Say what a line on the passage's hull really is; empty if it is no text. Returns the correction's number."""
        text = _clean("text", text)
        if text and not painted_key(text):
            raise HullprintError(f"{text!r} is not a painted text", "Give one with a letter or a digit.")
        with self._gallery.transaction():
            track = self.track(track_id)
            if not (line := unpack_readings(track.readings)[position : position + 1]):
                raise NotFoundError("No such line was read on that passage", "Look at the passage again.")
            misread = Claim("misread", track_id, value={"key": line[0].key, "text": text})
            return self.say(misread, correction("reread", track.vessel_id, track_ids=[track_id]))

    def delete_passage(self, track_id: str) -> None:
        """Erase a passage with its pictures and alerts. Its vessel stays."""
        erase_deleted_content(self._gallery.sql)
        with self._gallery.transaction():
            has_ended = self._gallery.passages.has_ended(track_id)
            if has_ended is False:
                raise ConflictError("That vessel is still in view", "Delete the passage when it has ended.")
            track = self._gallery.tracks.get(track_id) or Track(track_id)
            if not has_ended:
                raise NotFoundError(f"There is no passage {track_id!r}", "It may have expired.")
            if self._is_only_track(track):
                raise ConflictError("This is all that is known of its vessel", "Forget the vessel instead.")
            self.say(Claim("forgets", track_id), correction("deleted", track.vessel_id, track_ids=[track_id]))
        self._gallery.media.delete_unwanted()

    def forget(self, vessel_id: str, former_id_count: int | None = None, reason: str | None = None) -> None:
        """Erase a vessel. It is refused if the vessel has more former ids than the user saw, due to a later merge."""
        gallery = self._gallery
        erase_deleted_content(gallery.sql)
        with gallery.transaction():
            ids = gallery.vessels.all_ids(gallery.existing_vessel(vessel_id).id)
            if former_id_count is not None and len(ids[1:]) > former_id_count:
                raise ConflictError("It has been merged with another vessel meanwhile", "Look at it again first.")
            track_ids = [one.track_id for one in gallery.tracks.of_vessel(ids[0])]
            self.say(
                *(Claim("forgets", one) for one in track_ids),
                *(Claim("forgets", None, one) for one in ids),
                correction("forgotten", ids[0], track_ids=track_ids, reason=reason),
            )
        gallery.media.delete_unwanted()

    def track(self, track_id: str) -> Track:
        """Also for a passage that nothing has been said about."""
        if track := self._gallery.tracks.get(track_id):
            return track
        if self._gallery.passages.has_ended(track_id) is None or self._gallery.passages.standing(track_id)[-1]:
            raise NotFoundError(f"There is no passage {track_id!r}", "It may have expired, or have been forgotten.")
        return Track(track_id)

    def placing(self, track: Track, vessel: Vessel, moved_too: Sequence[str] = ()) -> list[Claim]:
        """A passage that is the vessel's already keeps its own id, so that it goes with that if a merge is undone.

        The vessel that it leaves is another one. Otherwise this very passage would make the daemon join the two.
        """
        if track.vessel_id == vessel.id:
            return [placing(track.track_id, track.enrolment_id)]
        is_left = track.vessel_id and set(self._gallery.tracks.shown(track.vessel_id)) - {track.track_id, *moved_too}
        return [placing(track.track_id, vessel.id)] + [Claim("different", None, vessel.id, track.vessel_id)] * bool(
            is_left
        )

    def by_age(self, *vessel_ids: str) -> list[str]:
        """Their present ids, the oldest first."""
        present = [self._gallery.existing_vessel(one).id for one in vessel_ids]
        return sorted(present, key=self._gallery.assertions.enrolment_order)

    def _untying(self, vessel: Vessel) -> list[Claim]:
        heard = self._gallery.tracks.heard(vessel.id, limit=-1)
        return [Claim("sends", track_id) for track_id, sent in heard.items() if sent["mmsi"] == vessel.mmsi]

    def _is_only_track(self, track: Track) -> bool:
        return bool(track.vessel_id and self._gallery.tracks.shown(track.vessel_id) == [track.track_id])


def _read(read: Callable[[str], Typed], typed: Typed) -> Typed:
    return read(str(typed)) or None if str(typed).strip() else None


def _checked_notes(notes: str) -> str:
    if len(notes) > MAX_NOTES_LENGTH or "Cs" in map(unicodedata.category, notes) or "\0" in notes:
        raise HullprintError("Those notes cannot be kept", f"Give up to {MAX_NOTES_LENGTH:,} characters of text.")
    return notes


def _clean(what: str, text: str) -> str:
    try:
        return clean_name(text)
    except HullprintError:
        remedy = f"Give up to {LONGEST_NAME} printable characters."
        raise HullprintError(f"That {what} cannot be used", remedy) from None


# By the field's name for users: the `Vessel`'s field that they see, the one that they set, the action, and its reader.
FIELDS: dict[str, tuple[str, str, Action, Callable[[str], Typed]]] = {
    "name": ("name", "name", "named", clean_name),
    "notes": ("notes", "notes", "noted", _checked_notes),
    "registration": (
        "given_registration",
        "given_registration",
        "described",
        lambda text: _clean("registration", text),
    ),
    "mmsi": ("mmsi", "given_mmsi", "described", lambda text: read_mmsi(text.strip())),
    "ship_type": ("given_type", "given_type", "described", lambda text: _clean("type", text)),
    "length_m": ("given_length_m", "given_length_m", "described", lambda text: read_length_m(text.strip())),
}
