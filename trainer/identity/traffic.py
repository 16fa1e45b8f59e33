"""Turns a training run's vessels into traffic to fit the decision on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from edge.reid.known import Observed
from trainer.data.looks import looks_of
from trainer.identity.embedding import embed_windows
from trainer.identity.replay import Label, Traffic
from trainer.identity.sample_source import SampleSource
from trainer.identity.trained import Fold
from trainer.identity.training_data import TrainingData, Vessels, by_source
from trainer.identity.windows import Window, fixed_windows
from trainer.networks.identifier import Identifier

MOST_REPLAYED = 1500  # vessels of each data set
MOST_RETURNS = 12
MADE_UP_PASSAGES = 3
NEAR_ASKED = 32  # passages


def traffic_of(
    data: TrainingData, samples: SampleSource, identifier: Identifier, folds: list[Fold]
) -> Iterator[Traffic]:
    """For each data set and fold, embedded with that fold's head. The passages come in a random order."""
    for names in by_source(data.sampled):
        vessels = {name: data.sampled[name] for name in names[:MOST_REPLAYED]}
        windows = list(_passages(samples, vessels))
        order = np.random.default_rng(0).permutation(len(windows))
        real = min(sum(map(len, vessels.values())) / len(windows), 1)
        for fold in folds:
            with identifier.using(fold.head):
                embedded = embed_windows(identifier, windows).embeddings
            unseen = set(fold.vessels)
            labels = [
                Label(name if each[0].vessel else "", looks_of(each), name in unseen) for name, each in vessels.items()
            ]
            passages = [Observed(str(row), None, embedded[[row]]) for row in order]
            yield near_asked(Traffic(passages, {str(row): labels[one.vessel] for row, one in enumerate(windows)}, real))


def near_asked(traffic: Traffic) -> Traffic:
    """Without the passages that no search for an asked vessel would find, which only make a replay slower."""
    labels = (traffic.labels.get(one.track_id) for one in traffic.passages)
    asked = [row for row, label in enumerate(labels) if label and label.is_asked]
    near = (np.argsort(-(traffic.keys[:row] @ traffic.keys[row]))[:NEAR_ASKED] for row in asked)
    passages: Sequence[Observed] = [traffic.passages[row] for row in sorted(set(asked).union(*near))]
    return replace(traffic, passages=passages)


def _passages(samples: SampleSource, vessels: Vessels) -> Iterator[Window]:
    """One window of each. A named vessel with one photograph returns in made-up passages."""
    rng = np.random.default_rng(0)
    for vessel, (name, recorded) in enumerate(vessels.items()):
        own = [replace(one, vessel=vessel) for one in fixed_windows(samples, {name: recorded})]
        if recorded[0].vessel and not recorded[1:]:
            yield from (own[place] for place in rng.permutation(len(own))[:MADE_UP_PASSAGES])
        else:
            as_given_last = sorted(own, key=lambda one: one.source.kind == "given")
            yield from list({one.source.passage: one for one in as_given_last}.values())[:MOST_RETURNS]
