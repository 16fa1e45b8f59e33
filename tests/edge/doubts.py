"""Gives a painted harbour's passages the candidates that a test needs, whatever their colours."""

from edge.store.comparisons import StoredCandidate

WHITE = (255, 255, 255)
WHOLE = [1, 1, 1, 1]


def passages(harbour):
    return [one["track_id"] for one in harbour.of_kind("track.ended")]


def set_doubts(harbour, doubts, seen=WHOLE):
    """`doubts` has, by a passage's index, its candidates' probabilities by theirs. No other passage has any."""
    gallery = harbour.gallery
    tracks = passages(harbour)
    with gallery.transaction():
        gallery.sql.execute("DELETE FROM comparisons")
        for index, track_id in enumerate(tracks):
            candidates = [
                StoredCandidate(gallery.vessel_of(tracks[other]).id, probability, tracks[other], WHOLE)
                for other, probability in doubts.get(index, {}).items()
            ]
            gallery.comparisons.keep(track_id, seen, candidates, len(candidates))
