"""The models that an ablation compares. Each function trains one, and returns a scorer for the test windows."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import send_to_device
from torch import Tensor

from edge.core.errors import HullprintError
from edge.core.pictures import Floats
from edge.reid.cues.components import Hulls, compare_hulls
from edge.reid.cues.patches import PatchGrids, match_patches
from trainer.ablation.held_out import WindowScorer
from trainer.engine.loop import Batch, Objective
from trainer.evaluation.ranking import Integers
from trainer.identity.completion_objective import train_completion
from trainer.identity.context import TrainingContext
from trainer.identity.losses import IdentityCriterion
from trainer.identity.mcformer_stages import train_mcformer
from trainer.identity.patch_objective import known_spans, train_patches
from trainer.identity.windows import Window, in_batches, inputs_of
from trainer.networks.completion.model import Completion
from trainer.networks.mcformer.model import MCFormer
from trainer.networks.neck import cover_loss
from trainer.networks.patch_head import PatchHead
from trainer.networks.plain import PlainHead
from trainer.networks.trunks import FrozenTrunk


class _PlainObjective(Objective):
    def __init__(self, head: PlainHead, criterion: IdentityCriterion) -> None:
        super().__init__()
        self.head = head
        self.criterion = criterion

    def begin_step(self, step: int) -> None:
        self.criterion.begin_step(step)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        embeddings, logits = self.head(batch["patches"], batch["slots"])
        return {"identity": self.criterion(embeddings, batch["vessel"]), "cover": cover_loss(logits, batch["cover"])}


def plain(context: TrainingContext, trunk: FrozenTrunk, test: list[Window]) -> WindowScorer:
    settings = context.recipe.mcformer  # so that it has the sizes, batches and steps of MCFormer's encoder
    head = PlainHead(settings, trunk.channels)
    objective = _PlainObjective(head, context.criterion(settings, settings.schedule))
    context.train_stage("plain", objective, settings.schedule, context.window_batches(settings))
    with torch.no_grad():
        return _cosines(single=torch.cat([head(one["patches"], one["slots"])[0] for one in _batches(context, test)]))


def mcformer(context: TrainingContext, trunk: FrozenTrunk, test: list[Window]) -> WindowScorer:
    model = MCFormer(context.recipe.mcformer, context.recipe.crop, trunk)
    train_mcformer(model, context)
    with torch.no_grad():
        read = ((model.read_crops(inputs_of(batch))[0], batch) for batch in _batches(context, test))
        tokens = torch.cat([model.pool(crops[batch["slots"]], batch["layout"]) for crops, batch in read])
        return _cosines(single=model.embed(tokens), transductive=model.embed(tokens, correlated=True))


def completion(context: TrainingContext, trunk: FrozenTrunk, test: list[Window]) -> WindowScorer:
    model = Completion(context.recipe.completion, trunk)
    train_completion(model, context)
    with torch.no_grad():
        read = ((model.read_crops(inputs_of(batch))[0], batch) for batch in _batches(context, test))
        parts = zip(*(model(columns[batch["slots"]], batch["layout"]).hulls for columns, batch in read), strict=True)
        hulls = Hulls(*(torch.cat(part).cpu().numpy() for part in parts))
    return lambda *sides: {"single": compare_hulls(*(Hulls(*(part[side] for part in hulls)) for side in sides))[0]}


def patches(context: TrainingContext, trunk: FrozenTrunk, test: list[Window]) -> WindowScorer:
    """Without the completion model there is no locator, so the head is given each crop's true place on the hull."""
    if not context.recipe.patches:
        raise HullprintError("The study's recipe has no patch head", "Add a `patches` section to it.")
    head = PatchHead(context.recipe.patches, trunk.channels, trunk.transformer.grid)
    train_patches(head, context)
    with torch.no_grad():
        read = (
            head(head.read_crops(one["patches"])[one["slots"]], known_spans(one)) for one in _batches(context, test)
        )
        grids = PatchGrids(*(torch.cat(part).cpu().numpy() for part in zip(*read, strict=True)))

    def score(rows: Integers, columns: Integers) -> dict[str, Floats]:
        pairs = np.array(list(product(rows, columns)))
        return {"single": match_patches(grids, grids, pairs)["patches"].reshape(len(rows), -1)}

    return score


TRAINERS: dict[str, Callable[[TrainingContext, FrozenTrunk, list[Window]], WindowScorer]] = {
    "plain": plain,
    "mcformer": mcformer,
    "completion": completion,
    "patches": patches,
}


def _batches(context: TrainingContext, windows: list[Window]) -> Iterator[Batch]:
    return (send_to_device(batch, PartialState().device) for batch in in_batches(windows, context.recipe.window))


def _cosines(**embeddings: Tensor) -> WindowScorer:
    arrays = {method: one.cpu().numpy() for method, one in embeddings.items()}
    return lambda rows, columns: {method: one[rows] @ one[columns].T for method, one in arrays.items()}
