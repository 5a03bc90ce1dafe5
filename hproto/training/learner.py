"""The learner that trains: from a plan to a trained network or ensemble, and its verdicts."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from hproto._support.progress import Progress, counted
from hproto.decisions import Verdict
from hproto.images import Sample, load_images
from hproto.losses import loss_entry
from hproto.losses.base import Epoch, Loss, Setup
from hproto.metrics import accuracy
from hproto.networks import Classifier, Ensemble, Model, networks_of
from hproto.planning.parts import Part
from hproto.recipes import Recipe
from hproto.seeds import seeded
from hproto.settings import Settings
from hproto.taxonomy import Taxonomy
from hproto.training.features import FrozenFeatures
from hproto.training.inference import batch_size, image_batches, image_verdicts
from hproto.training.learning import BaseLearner
from hproto.training.loop import TRAINED, Trainer
from hproto.training.own import OwnAugment

MEMBER_SEED_STEP = 100_003  # Keeps the members of an ensemble from seeing the same batches.


def build_model(
    settings: Settings,
    recipe: Recipe,
    tree: Taxonomy,
    prototypes: Tensor | None,
    own: dict[str, Part] | None = None,
    pretrained: bool = True,
) -> Model:
    """The untrained network or ensemble with its loss, on the CPU. The run's seed alone decides its start."""
    own, entry = own or {}, loss_entry(settings.loss)
    setup = Setup(tree, prototypes, label_smoothing=recipe.label_smoothing, **settings.select("dim"))

    def classifier(member: Recipe) -> Classifier:
        options = settings.select(*entry.parameters)
        if "loss" in own:
            options = {"function": own["loss"].as_loss(), "title": own["loss"].title}
        return Classifier(
            member,
            len(tree.paths),
            pretrained=pretrained and settings.backbone is not None,
            loss=entry.build(setup, **options),
            own_body=own["network"].built if "network" in own else None,
        )

    with seeded(settings.seed):
        networks = list(map(classifier, recipe.networks))
    return Ensemble(networks) if recipe.members else networks[0]


def _joined(before: list[Epoch], after: list[Epoch]) -> list[Epoch]:
    return [*before, *(entry | {"epoch": len(before) + entry["epoch"]} for entry in after)]


class Learner(BaseLearner):
    """Trains each network of a plan's recipe in turn, from its last checkpoint."""

    def _build(self) -> Model:
        plan = self.plan
        return build_model(plan.settings, plan.recipe, plan.tree, self.prototypes, plan.parts.code)

    @cached_property
    def _features(self) -> FrozenFeatures:
        return FrozenFeatures(networks_of(self.model)[0], self.plan.recipe.view)

    @cached_property
    def _pixels(self) -> Tensor:
        return load_images(self.plan.drawn, self.plan.recipe.view)

    def prepare(self) -> None:
        """Place the prototypes, build the network and read the images now. This needs only the CPU."""
        with self.plan.running():
            _ = self.built, self._pixels

    @torch.no_grad()
    def _describe(self, trainer: Trainer, outputs: Tensor, labels: Tensor) -> Epoch:
        """An epoch's accuracy on the augmented training images, and the loss's own statistics."""
        loss = trainer.loss
        predicted = [loss.scores(part.to(self.device)).argmax(dim=1).cpu() for part in outputs.split(1024)]
        entry = {
            "accuracy": accuracy(torch.cat(predicted), labels),
            **loss.statistics(outputs, labels, self.plan.cost),
        }
        for text in loss.faults(entry):
            trainer.note(text)
        return entry

    def _replays(self, loss: Loss) -> bool:
        """Whether to use a CUDA graph. It skips Python, so the user's code is replayed only on request."""
        wanted = self.plan.settings.cuda_graph
        if wanted and loss.takes_epoch:
            self.note("a CUDA graph would freeze the epoch that the loss is given, so the run trains eagerly")
            return False
        is_safe = not (loss.takes_epoch or self.plan.parts.code.keys() & {"loss", "network"})
        return self.device.type == "cuda" and (is_safe if wanted is None else wanted)

    def trainer(self, member: int = 0) -> Trainer:
        """The loop for this run, or for one member of its ensemble, with the drawn images on the device."""
        plan, own = self.plan, self.plan.parts.code
        network = networks_of(self.model)[member]
        inputs = (self._features(plan.drawn) if plan.settings.frozen else self._pixels).to(self.device)
        network.adapt(inputs)
        trained = (network.head if plan.settings.frozen else network).train()
        built = {"network": network.body, "loss": getattr(network.loss.train(), "function", None)}
        modules = {name: module for name, module in built.items() if isinstance(module, nn.Module)}
        return Trainer(
            trained,
            inputs,
            plan.labels(plan.drawn).to(self.device),
            network.loss,
            plan.recipe.networks[member],
            plan.settings.seed + MEMBER_SEED_STEP * member,
            self.precision,
            self._replays(network.loss),
            augment=OwnAugment(own["augment"].given, own["augment"].title) if "augment" in own else None,
            outside_state=plan.parts.state_watch(modules),
            note=self.note,
        )

    def _turns(self, share: Callable[[], float] | None = None) -> Generator[Epoch | int, None, None]:
        """As ``Trainer.turns``, with one history that runs through all the networks."""
        self.history = []
        for member, checkpoint in enumerate(self.plan.checkpoints):
            trainer, before = self.trainer(member), self.history
            save_last = share is not None or member + 1 < len(self.plan.checkpoints)
            describe = partial(self._describe, trainer)
            with closing(trainer.turns(describe, checkpoint, save_last, share)) as turns:
                for turn in turns:
                    if isinstance(turn, int):
                        yield turn
                    else:
                        self.history = _joined(before, trainer.history)
                        yield self.history[-1]
            self.history = _joined(before, trainer.history)

    def ahead(self, share: Callable[[], float] = lambda: 1) -> Generator[int, None, None]:
        """Train to the last checkpoint, in turns with other runs, on the current stream.

        It yields the number of images in each turn that it has queued, without waiting for the device.
        ``share`` gives the work of all the runs that take turns now, over this one's.
        """
        with closing(self._turns(share)) as turns:
            while True:
                with self.plan.running():
                    images = next((turn for turn in turns if isinstance(turn, int)), 0)
                if not images:
                    return
                yield images

    def learn(self, progress: Progress) -> Generator[Epoch, None, None]:
        epochs = self.plan.recipe.total_epochs
        try:
            with closing(self._turns()) as turns:
                entries = (
                    self.history if self.is_stored else (one for one in turns if not isinstance(one, int))
                )
                for entry in entries if progress else counted(entries, "epoch", epochs):
                    if progress:
                        progress(
                            f"epoch {entry['epoch']}/{epochs}  loss {entry['loss']:.4f}  "
                            f"training accuracy {entry['accuracy']:.1f}%  {entry['seconds']:.2f} s"
                        )
                    yield entry
        finally:
            for part in self.plan.parts.code.values():
                part.remember_state()

    def verdicts(self, samples: Sequence[Sample]) -> Iterable[Verdict]:
        view = self.plan.recipe.view
        if self.plan.settings.frozen:
            return image_verdicts(self.model, self._features(samples).split(batch_size(view)), self.precision)
        return image_verdicts(self.model, image_batches(samples, view), self.precision)

    def scored_prototypes(self) -> Tensor | None:
        """A user's loss may have brought its own."""
        return None if self.prototypes is None else self.model.prototypes.cpu()

    def add_to_record(self, record: dict[str, Any]) -> None:
        """Say how the epochs were trained."""
        ways = dict.fromkeys(entry.pop(TRAINED, "eager") for entry in record["history"])
        record["trained"] = " + ".join(ways)
        record["cuda_graph"] = "replayed" in record["trained"]
