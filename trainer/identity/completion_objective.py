"""The losses of temporal variational completion."""

import torch
from torch import Tensor
from torch.nn import functional

from edge.reid.cues.components import compare_hulls
from trainer.engine.loop import Batch, Objective
from trainer.identity.context import TrainingContext
from trainer.identity.losses import IdentityCriterion
from trainer.identity.windows import inputs_of
from trainer.networks.completion.model import Completion, CompletionOutput
from trainer.networks.completion.streams import Discriminators, decorrelation_loss
from trainer.networks.neck import cover_loss

DECOUPLING_WEIGHT = 0.1


def train_completion(model: Completion, context: TrainingContext) -> None:
    settings = model.settings
    objective = CompletionObjective(model, context.criterion(settings, settings.schedule))
    context.train_stage("completion", objective, settings.schedule, context.window_batches(settings))


class CompletionObjective(Objective):
    def __init__(self, model: Completion, criterion: IdentityCriterion) -> None:
        super().__init__()
        self.model = model
        self.criterion = criterion
        self.settings = model.settings
        self.discriminators = Discriminators(self.settings.width)
        self.discriminators_turn = True

    def begin_step(self, step: int) -> None:
        self.criterion.begin_step(step)
        self.discriminators_turn = step % 2 == 0  # Eq. 5: the discriminators and the encoder take turns
        start, end = self.settings.frozen_trunk_top or (0, 0)
        for stage in self.model.trunk.top() if self.model.trunk else ():
            stage.train(not start <= step / self.criterion.steps < end)

    def end_batch(self, accelerator: object) -> None:
        # Freeze a stage by clearing its gradients. Changing `requires_grad` is not safe in distributed training.
        for stage in self.model.trunk.top() if self.model.trunk else ():
            if not stage.training:
                stage.zero_grad()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        columns, hull_logits = self.model.read_crops(inputs_of(batch))
        output = self.model(columns[batch["slots"]], batch["layout"])
        visible = batch["seen"][batch["slots"]].unflatten(-1, (self.settings.components, -1)).mean(-1)
        pooled = functional.normalize((output.hulls.components / output.hulls.doubt[..., None].detach()).sum(1), dim=-1)
        losses = {
            "identity": self.criterion(pooled, batch["vessel"], compare_hulls(output.hulls, output.hulls)[0]),
            "cover": cover_loss(hull_logits, batch["cover"]),
            "location": 3 * functional.l1_loss(output.spans, batch["spans"].clamp(0, 1)),
            "visibility": functional.binary_cross_entropy_with_logits(output.visibility_logits, visible),
        }
        partner = self._partners(len(pooled)).to(pooled.device)
        if self.settings.variational:
            target, known = align_direction(
                output.observed[partner].detach(), output.hulls.seen[partner], output.observed, output.hulls.seen
            )
            losses["likelihood"] = (output.posterior.negative_log_likelihood(target) * known).sum() / known.sum().clamp(
                min=1
            )
            losses["kl"] = self.settings.kl_weight * output.posterior.kl_divergence(output.prior).mean()
        if self.settings.streams != "single":
            losses["decoupling"] = DECOUPLING_WEIGHT * self._decoupling(output, visible, partner)
        return losses

    def _partners(self, count: int) -> Tensor:
        """The index of the window that each window is compared with.

        That is its vessel's first window, which shows the whole hull. The first window itself gets the second.
        """
        window = torch.arange(count)
        place = window % self.settings.schedule.windows
        return window - place + (place == 0)

    def _decoupling(self, output: CompletionOutput, visible: Tensor, partner: Tensor) -> Tensor:
        streams = (
            output.appearance.flatten(0, 2),
            output.structure.flatten(0, 2),
            visible.flatten() / (visible.sum() + 1e-6),
        )
        if self.settings.streams == "adversarial":
            discriminators = self.discriminators
            return (
                discriminators.own_loss(*streams) if self.discriminators_turn else discriminators.encoder_loss(*streams)
            )
        # Two passages of a vessel may differ in light and colour, but their structure features should agree.
        structure = functional.normalize((output.structure * visible[..., None]).sum(1), dim=-1)
        seen = visible.amax(1)
        target, known = align_direction(structure[partner], seen[partner], structure, seen)
        disagreement = ((1 - (structure * target).sum(-1)) * seen * known).sum() / (seen * known).sum().clamp(min=1)
        return disagreement + 10 * decorrelation_loss(*streams)


def align_direction(hull: Tensor, hull_seen: Tensor, other: Tensor, other_seen: Tensor) -> tuple[Tensor, Tensor]:
    """Reverse `hull` [n, C, width] and `hull_seen` [n, C] along the hull, wherever that fits `other` better."""
    fits = [((one * other).sum(-1) * other_seen).sum(-1) for one in (hull, hull.flip(1))]
    flip = (fits[1] > fits[0])[:, None]
    return torch.where(flip[..., None], hull.flip(1), hull), torch.where(flip, hull_seen.flip(1), hull_seen)
