import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml

from edge.core.errors import HullprintError
from edge.inference.bundle import Bundle
from edge.inference.calibration import Comparison
from tests.support import ROOT, command, free_port, read_events, refusal, run, wait_for
from tests.trainer.tiny import TINY, recipe, write_fleet, write_recipe
from trainer.ablation.study import PAPERS, Study, run_study
from trainer.data.backdrops import Backdrops
from trainer.data.catalogue import Catalogue, read_catalogue, read_training_sets
from trainer.engine.blending import blend_back
from trainer.engine.checkpoint import Checkpoint
from trainer.evaluation.evaluation_set import EvaluationSet
from trainer.evaluation.results import evaluate_models
from trainer.identity.calibration import calibrate
from trainer.identity.embedding import embed_windows
from trainer.identity.pairs import LabelledPairs
from trainer.identity.trained import TrainedIdentity
from trainer.identity.warm_start import warm_start
from trainer.identity.workflow import train_identity
from trainer.networks.identifier import Identifier
from trainer.recipe_file import read_recipe
from trainer.recipes.identity import IdentityRecipe, Turning


def test_one_command_leaves_a_bundle_that_the_daemon_runs(tiny_run, harbour, tmp_path):
    (tmp_path / "site.yaml").write_text("mqtt: {embedded_port: 0}")
    place = ["--state", tmp_path, "--events", tmp_path / "events.jsonl", "--config", tmp_path / "site.yaml", "--no-web"]
    run("edge", "run", harbour / "quay.mp4", "--models", tiny_run / "bundle", *place)
    used = {event["data"].get("model_id") for event in read_events(tmp_path / "events.jsonl")}
    assert used == {None, json.loads((tiny_run / "bundle/manifest.json").read_text())["model_id"]}
    assert list((tiny_run / "curves/completion").glob("events.out.tfevents.*"))


def test_a_killed_run_resumes_to_the_same_result(tiny_run, photographs, tmp_path):
    often = write_recipe(tmp_path, loop={"save_every_s": 1e-6})
    arguments = ["trainer", "train", "--data", photographs, "--out", tmp_path, "--recipe", often]
    for stage in ("trunk", "mcformer-correlation", "completion"):
        with subprocess.Popen(command(*arguments), cwd=ROOT, stderr=subprocess.DEVNULL) as process:
            wait_for((tmp_path / "progress" / f"{stage}.safetensors").exists)
            process.kill()
    assert "steps are already done" in run(*arguments).stderr
    resumed, unbroken = (Checkpoint.load(out / "identity.safetensors") for out in (tmp_path, tiny_run))
    torch.testing.assert_close(resumed.tensors, unbroken.tensors, atol=0, rtol=0)
    assert resumed.metadata == unbroken.metadata


def test_a_run_is_not_resumed_with_another_recipe(tiny_run, photographs):
    with pytest.raises(HullprintError, match="another recipe"):
        train_identity(read_catalogue(photographs).train, Backdrops(), recipe(seed=1), tiny_run)


@pytest.mark.parametrize(
    ("trunk", "resumes"),
    [
        ({"channels": 16, "adapter_rank": 0, "tuning_schedule": None}, True),
        ({"channels": 16, "adapter_rank": 8}, False),
        ({"channels": 0}, False),
        ({}, False),
    ],
)
def test_a_run_of_an_earlier_release_resumes_while_the_newer_settings_are_off(trunk, resumes):
    earlier = Checkpoint({}, {"frozen_trunk": {"channels": 16}})
    assert earlier.was_made_with({"frozen_trunk": trunk}) == resumes


@pytest.mark.parametrize("profile", ["edge", "paper"])
def test_two_processes_end_with_equal_weights_and_banks(photographs, tmp_path, profile):
    place = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    run("torch.distributed.run", *place, "-m", "tests.trainer.two_processes", photographs, tmp_path, profile)
    first, second = (torch.load(tmp_path / f"process-{rank}.pt") for rank in range(2))
    rest = ["mcformer-joint", "completion"] if profile == "edge" else ["completion"]
    tuning = ["untuned-patches", "trunk", "patches"] if profile == "edge" else []
    assert list(first) == [*tuning, "mcformer-encoder", "mcformer-correlation", "mcformer-fusion", *rest]
    for stage, (_, after) in first.items():
        torch.testing.assert_close(after, second[stage][1], atol=0, rtol=0)
    before, after = first["mcformer-correlation"]
    assert not torch.equal(before["bank.entries"], after["bank.entries"])


@pytest.mark.parametrize("profile", ["edge", "paper"])
def test_each_model_overfits_a_tiny_set(tmp_path, profile):
    """Each name is given to two different hulls, so the models can only pass by memorising the pictures."""
    passages = read_catalogue(write_fleet(tmp_path / "data", range(12))).train[::2]
    passages = [type(one)(str(number % 6), one.frames) for number, one in enumerate(passages)]
    plain = {"augmentation": {"scenery": False, "occlusion": 0, "colour_jitter": 0, "part_erasing": 0, "grey_patch": 0}}
    stage = {"epochs": 150, "optimiser": "adamw", "rate": 0.003, "trunk_rate": 0.001, "windows": 4}
    model = plain | {"schedule": stage, "partial_share": 0}
    trunk = {"frozen_trunk": plain | {"passes": {"whole": 12, "passing": 1, "sliding": 1}}} if profile == "edge" else {}
    trained = train_identity(
        passages, Backdrops(), recipe(profile, mcformer=model, completion=model, **trunk), tmp_path
    )
    learnt = Catalogue([one for one in passages if one.vessel in trained.trained_on], [], [])
    test_set = EvaluationSet.of(learnt, replace(trained, trained_on=[], calibrated_on=[]), Backdrops())
    found = {method: ranking.within(1) for method, ranking in evaluate_models(trained, test_set).single_query.items()}
    assert found["mcformer"] == found["completion"] == 1


def test_training_warm_starts_from_a_bundle_only_if_its_networks_are_the_same(tiny_run):
    bundle = Bundle.open(tiny_run / "bundle")
    longer = Identifier(recipe(patches={"schedule": {"epochs": 9}}))
    assert warm_start(bundle, longer)
    torch.testing.assert_close(
        longer.patches.state_dict(), TrainedIdentity.load(tiny_run).identifier.patches.state_dict()
    )
    assert not warm_start(bundle, Identifier(recipe(patches={"width": 4})))


def test_the_default_recipe_warm_starts_from_the_starter_also_with_adapters():
    recipe = read_recipe(IdentityRecipe, "edge", {"frozen_trunk": {"adapter_rank": 8}})
    assert warm_start(Bundle.open(), Identifier(recipe))


def test_calibration_recovers_a_known_likelihood_ratio():
    rng = np.random.default_rng(0)
    same = np.arange(400_000) < 20_000
    cues = rng.normal(np.outer(same, [0.4, 0.2, 0]), 0.1)  # the log ratio is 40 a + 20 b - 10
    nothing = np.zeros(len(same))
    comparison = Comparison(dict(zip("abc", cues.T, strict=True)), rng.random(len(same)), nothing, nothing, nothing)
    fitted = calibrate(LabelledPairs.weighted(comparison, same, nothing + 1, 5000), Turning(share=0))
    for end in (fitted.whole, fitted.disjoint):
        assert [*(end.cues.get(name, 0) for name in "abc"), end.bias] == pytest.approx([40, 20, 0, -10], abs=3)


def test_evaluate_writes_a_report_and_refuses_vessels_that_were_trained_on(tiny_run, photographs, tmp_path):
    assert "vessel 0" in refusal("trainer", "evaluate", "--run", tiny_run, "--data", photographs, "--out", tmp_path)
    run(
        "trainer",
        "evaluate",
        "--run",
        tiny_run,
        "--data",
        write_fleet(tmp_path / "test", range(20, 26)),
        "--out",
        tmp_path,
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["queries"], list(metrics["by_hidden_share"])) == (12, ["0.0", "0.2", "0.4", "0.6"])
    assert metrics["single_query"]["fused"]["rank1"] > 0.5
    assert (tmp_path / "report.html").read_text().count("<img") == len(list(tmp_path.glob("*.png"))) == 5


def test_a_vessel_of_any_of_several_training_sets_is_refused_as_a_test(tiny_run, photographs):
    names = [one.vessel for one in read_training_sets([photographs, photographs]) if one.source == 1]
    trained = replace(TrainedIdentity.load(tiny_run), trained_on=names, calibrated_on=[])
    with pytest.raises(HullprintError, match="both training and test"):
        EvaluationSet.of(read_catalogue(photographs), trained, Backdrops())


def test_a_window_has_the_same_embedding_alone_and_in_a_batch(tiny_run, tmp_path):
    trained = TrainedIdentity.load(tiny_run)
    test_set = EvaluationSet.of(read_catalogue(write_fleet(tmp_path, range(20, 23))), trained, Backdrops())
    alone, together = (
        embed_windows(trained.identifier, map(test_set.window, range(count))).embeddings for count in (1, 6)
    )
    for name, values in alone.arrays().items():
        assert values == pytest.approx(together.arrays()[name][:1], abs=1e-4)


def test_every_row_of_the_papers_ablations_trains(photographs, tmp_path):
    study = yaml.safe_load(PAPERS.read_text())
    tables = {title: table | {"seeds": 1} for title, table in study["tables"].items()}
    printed = run_study(
        Study(changes=TINY["edge"], tables=tables), read_catalogue(photographs).train, Backdrops(), tmp_path
    )
    assert printed.count("| plain head |") == len(tables)
    assert all(f"| {row} |" in printed for table in tables.values() for row in table["rows"])
    assert "nan" not in printed


def test_with_folds_every_vessel_is_trained_on_and_is_unseen_by_one_head(tmp_path):
    passages = read_catalogue(write_fleet(tmp_path / "data", range(8))).train
    folded = recipe(patches={"folds": True}, held_out=0.5, frozen_trunk={"tuning_schedule": None})
    train_identity(passages, Backdrops(), folded, tmp_path)
    trained = TrainedIdentity.load(tmp_path)
    assert sorted(one for fold in trained.folds for one in fold.vessels) == sorted(trained.trained_on)
    assert len(trained.trained_on) == 8
    first, second = (one.head.project.weight for one in trained.folds)
    assert not first.equal(second)


def test_blending_moves_weights_part_of_the_way_back():
    tuned, earlier = torch.nn.BatchNorm1d(2), torch.nn.BatchNorm1d(2)
    tuned.weight.data += 4
    blend_back(tuned, earlier, 0.25)
    assert tuned.weight.tolist() == [4, 4]
