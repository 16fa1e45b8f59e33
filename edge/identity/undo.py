"""Takes a correction back, whoever made it and whatever has happened since. The identities are then derived again."""

from collections.abc import Iterator, Sequence

from edge.core.assertions import Assertion, Claim, standing
from edge.core.errors import NotFoundError
from edge.identity.claims import correction
from edge.identity.corrections import Corrections
from edge.identity.grouping import track_from
from edge.store.gallery import Gallery

REGROUPINGS = ("merged", "split", "confirmed", "rejected", "assigned")


def is_undoable(gallery: Gallery, made: Assertion) -> bool:
    """Not what was erased, what has been undone already, or what an earlier release kept too little of."""
    claims = [one for one in gallery.assertions.of_act(made.act) if one.kind != "correction"]
    return bool(claims) and all(one.kind != "forgets" for one in claims) and not is_undone(gallery, made)


def is_undone(gallery: Gallery, made: Assertion) -> bool:
    return made not in standing([made, *gallery.assertions.about_subject(made, "retracts")])


def latest_regrouping(gallery: Gallery, vessel_id: str) -> int:
    """The number of the vessel's last merge, split, answer or assignment that can be undone."""
    for number in gallery.assertions.correction_numbers(gallery.vessels.all_ids(vessel_id), involving=True):
        made = gallery.assertions.correction(number)
        if made and made.value["action"] in REGROUPINGS and is_undoable(gallery, made):
            return number
    raise NotFoundError("That vessel has nothing to undo", "`hullprint gallery split` takes passages from it.")


def undo(gallery: Gallery, number: int) -> list[str]:
    """Returns the present ids of the vessels that the correction was about."""
    with gallery.transaction():
        made = gallery.assertions.correction(number)
        if not (made and is_undoable(gallery, made)):
            raise NotFoundError("That correction cannot be undone, or has been already", "Merge or split instead.")
        act = gallery.assertions.of_act(made.act)
        subjects = dict.fromkeys((one.track_id, one.vessel_id, one.other_id) for one in act)
        undone = made.value.get("undone") or made.value["action"]
        Corrections(gallery).say(
            *(Claim("retracts", *subject, value=made.act) for subject in subjects),
            *_consequences(gallery, act),
            correction("undone", made.vessel_id, made.other_id, made.value["track_ids"], undone=undone),
        )
        ids = [each for one in act for each in (one.vessel_id, one.other_id)]
        return list(dict.fromkeys(vessel.id for vessel in map(gallery.vessel, ids) if vessel))


def _consequences(gallery: Gallery, act: Sequence[Assertion]) -> Iterator[Claim]:
    """To undo the daemon's revision is to say the opposite, or it would make the same one again.

    Later passages of an id that the act has made go back with the one it was made for. They do not if the id has
    since been described or joined with another, because that is then a vessel in its own right.
    """
    is_revision = not any(one.by_person for one in act)
    for one in act:
        if one.kind == "enrols":
            earlier = [each for each in gallery.assertions.about_track(one.value) if each.order < one.order]
            if earlier_id := track_from(one.value, earlier).enrolment_id:
                since = standing(gallery.assertions.about_vessels([str(one.vessel_id)]))
                is_bare = not any(each.kind in ("same", "describes") for each in since)
                returning_id = one.vessel_id if is_bare else earlier_id
                yield Claim("same", None, earlier_id, returning_id, source="operator" if is_revision else "models")
            return
    regroupings = [one for one in act if one.kind in ("same", "different") and is_revision and not one.value]
    for one in (one for one in regroupings if one.kind == regroupings[0].kind):
        yield Claim("different" if one.kind == "same" else "same", None, one.vessel_id, one.other_id)
