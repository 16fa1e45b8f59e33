"""Scores a run's events against the labels.

| figure | is |
| --- | --- |
| `precision`, `recall` | of the matches that stood when the tracks ended. `recall_april` is that of the last two days |
| `final_ids_per_vessel` | after all revisions. A passage without an id counts as one |
| `final_together` | the share of passages that end under their boat's main id |
| `final_misfiled` | the share that end under an id which holds at least as many passages of other boats |
| `look_alikes_wrong` | of the passages that have only a `look`, the share matched to a boat that is surely another |
"""

from collections import Counter, defaultdict

from tests.benchmarks.canal_week.labels import GROUPS, SAME_PASSAGE_S, is_landing_stage, is_sliver
from tests.benchmarks.canal_week.subscriber import Subscriber

APRIL = 4


def score(events, labels, part="val"):
    """The boats of the other parts pass as traffic: a match to one of them is wrong."""
    subscriber = Subscriber(events, labels)
    told = subscriber.told
    passages, returns = _passages(labels.values())
    filed = defaultdict(list)
    for one in passages:
        filed[told[one].vessel_id].append(one)
    filed.pop(None, None)
    measured = [one for one in passages if one.part == part]
    named = {group: [one for one in measured if one.vessel and one.group == group] for group in GROUPS}
    look_alikes = [one for one in measured if not one.vessel]
    ids = subscriber.boxes_of_ids()
    return {group: _verdicts(some, returns, told) | _filing(some, filed, told) for group, some in named.items()} | {
        "look_alikes": len(look_alikes),
        "look_alikes_wrong": _mean(told[one].is_right is False for one in look_alikes),
        "heading_right": _mean(told[one].heading == one.direction for one in measured if one.direction),
        "ids": len(ids),
        "ids_on_landing_stage": sum(all(map(is_landing_stage, boxes)) for boxes in ids),
        "ids_on_slivers": sum(all(map(is_sliver, boxes)) for boxes in ids),
    }


def _passages(labels):
    """The first snapshot of each passage, and those of them whose boat has passed before."""
    passages, returns, seen_at = [], set(), {}
    for one in labels:
        before = seen_at.get(one.vessel) if one.vessel else None
        seen_at[one.vessel] = one.at
        if before and (one.at - before).total_seconds() < SAME_PASSAGE_S:
            continue
        passages.append(one)
        if before:
            returns.add(one)
    return passages, returns


def _verdicts(passages, all_returns, told):
    returns = [one for one in passages if one in all_returns]
    recognised = {one for one in returns if told[one].is_right}
    wrong = sum(told[one].is_right is False for one in passages)
    return {
        "boats": len({one.vessel for one in passages}),
        "returns": len(returns),
        "wrong_matches": wrong,
        "precision": _mean([True] * len(recognised) + [False] * wrong),
        "recall": _mean(one in recognised for one in returns),
        "recall_april": _mean(one in recognised for one in returns if one.at.month == APRIL),
    }


def _filing(passages, filed, told):
    def is_misfiled(passage):
        answers = [passage.is_same(one) for one in filed.get(told[passage].vessel_id, [])]
        return answers.count(False) >= max(answers.count(True), 1)

    ids = defaultdict(Counter)  # by boat, the passages under each
    for one in passages:
        ids[one.vessel][told[one].vessel_id or one.file] += 1
    main_ids = {vessel: counts.most_common(1)[0][0] for vessel, counts in ids.items()}
    return {
        "final_ids_per_vessel": _mean(map(len, ids.values())),
        "final_together": _mean((told[one].vessel_id or one.file) == main_ids[one.vessel] for one in passages),
        "final_misfiled": _mean(map(is_misfiled, passages)),
    }


def _mean(values):
    values = list(values)
    return round(sum(values) / len(values), 3) if values else None
