"""One run, step by step. Each step hands its work to the module that does it."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from hproto._support.progress import Progress, counted, lines
from hproto._support.spreadsheets import to_csv
from hproto.decisions import Verdict
from hproto.experiment import evaluation
from hproto.experiment.identity import Sources, load_own_loss
from hproto.experiment.models import build_model, load_model, place_prototypes
from hproto.experiment.plan import make_plan
from hproto.experiment.probing import Probe, Probing
from hproto.experiment.records import Record, new_record, read_record, record_in, write_run
from hproto.images import Sample, load_images
from hproto.losses.base import Epoch, Loss
from hproto.losses.own import Function, passed_name
from hproto.metrics import Outcome, accuracy
from hproto.networks import Model, networks_of
from hproto.settings import Settings
from hproto.training.devices import pick_device, pick_precision
from hproto.training.features import FrozenFeatures
from hproto.training.inference import batch_size, image_batches, image_verdicts
from hproto.training.loop import Trainer

if TYPE_CHECKING:
    import pandas as pd

MEMBER_SEED_STEP = 100_003  # Keeps the members of an ensemble from seeing the same batches.


def _joined(before: list[Epoch], after: list[Epoch]) -> list[Epoch]:
    return [*before, *(entry | {"epoch": len(before) + entry["epoch"]} for entry in after)]


class Experiment:
    """The steps of a run, for a notebook that wants to look at each. :func:`run` takes them all.

    Creating one checks the settings and the data. Then call :meth:`train`, :meth:`evaluate`,
    :meth:`measure` and :meth:`finish`.

    Args:
        settings: From ``Settings.parse``.
        loss: The function for a ``custom:`` loss.
        sources: The images and the tree, if they are not to be read from where the settings say.

    Attributes:
        plan: The draw, the tree and the recipe.
        cost: The K × K cost matrix.
        folder: Where the run is stored.
        history: An entry for each epoch trained.
        notes: The warnings that the record will keep.
        scored: The images that :meth:`evaluate` predicted.
        predictions: All that it found for them.
    """

    def __init__(
        self, settings: Settings, loss: Function | None = None, sources: Sources | None = None
    ) -> None:
        self.notes: list[str] = []
        self.device = pick_device(settings.device, settings.cuda_graph, self.note)
        chosen = pick_precision(self.device) if settings.precision == "auto" else settings.precision
        self.precision = "float32" if settings.frozen else chosen
        if settings.threads:
            torch.set_num_threads(settings.threads)
        self._own = load_own_loss(settings.loss, settings.loss_options, loss)
        self.plan = make_plan(settings, self._own, sources)
        self.settings = self.plan.run.settings
        self.cost = self.plan.tree.cost_matrix()
        self.folder = Path(settings.out or Path("runs", self.plan.run.name)).expanduser()
        stored = record_in(self.folder)
        self._reused = stored if settings.reuse and stored and stored["run_id"] == self.plan.run_id else None
        endings = ["", *(f"-{number}" for number in range(2, len(self.plan.recipe.networks) + 1))]
        self.checkpoints = [self.folder / f"checkpoint-{self.plan.run_id}{ending}.pt" for ending in endings]
        self.history: list[Epoch] = []
        self._started = False
        self.scored = self.plan.held_out
        self.predictions: evaluation.Predictions | None = None
        for text in self.plan.notes:
            self.note(text)

    def note(self, text: str) -> None:
        """Warn of something once, and keep it for the record."""
        if text not in self.notes:
            self.notes.append(text)
            warnings.warn(text, stacklevel=3)

    def labels(self, samples: Sequence[Sample]) -> Tensor:
        """The N labels of these samples, joined to the tree by name."""
        numbers = {name: number for number, name in enumerate(self.plan.tree.classes)}
        return torch.tensor([numbers[sample.name] for sample in samples])

    @cached_property
    def prototypes(self) -> Tensor | None:
        """K × dim unit rows, or None if the loss has no fixed prototypes."""
        if self._reused:
            return load_model(self.folder).prototypes
        return place_prototypes(self.settings, self.cost, self.note)

    @cached_property
    def model(self) -> Model | Probe:
        """The network, ensemble or probe, on the run's device."""
        if self._reused:
            return load_model(self.folder).to(self.device)
        plan = self.plan
        return build_model(self.settings, plan.recipe, plan.tree, self.prototypes, self._own).to(self.device)

    @cached_property
    def probing(self) -> Probing | None:
        """What fits the run's probe, or None if it trains a network."""
        return Probing(self.plan, self.model, self.note) if isinstance(self.model, Probe) else None

    @cached_property
    def _features(self) -> FrozenFeatures:
        return FrozenFeatures(networks_of(self.model)[0], self.plan.recipe.view)

    @torch.no_grad()
    def _describe(self, loss: Loss, outputs: Tensor, labels: Tensor) -> Epoch:
        """An epoch's accuracy on the augmented training images, and the loss's own statistics."""
        predicted = [loss.scores(part.to(self.device)).argmax(dim=1).cpu() for part in outputs.split(1024)]
        entry = {
            "accuracy": accuracy(torch.cat(predicted), labels),
            **loss.statistics(outputs, labels, self.cost),
        }
        for text in loss.faults(entry):
            self.note(text)
        return entry

    def trainer(self, member: int = 0) -> Trainer:
        """The loop for this run, or for one member of its ensemble, with the drawn images on the device."""
        settings, drawn = self.settings, self.plan.drawn
        network = networks_of(self.model)[member]
        inputs = self._features(drawn) if settings.frozen else load_images(drawn, self.plan.recipe.view)
        inputs = inputs.to(self.device)
        labels = self.labels(drawn).to(self.device)
        network.adapt(inputs)
        seed = settings.seed + MEMBER_SEED_STEP * member
        options = (self.plan.recipe.networks[member], seed, self.precision, settings.cuda_graph)
        return Trainer(network.head if settings.frozen else network, inputs, labels, network.loss, *options)

    def _epochs(self) -> Iterator[Epoch]:
        """Train each network in turn, and yield the new entries of one history that runs through them all."""
        self.history = []
        for member, checkpoint in enumerate(self.checkpoints):
            trainer = self.trainer(member)
            before = self.history
            describe = partial(self._describe, trainer.loss)
            more_follow = member + 1 < len(self.checkpoints)
            # A user's function may keep state of its own, which a checkpoint would lack.
            for _ in trainer.epochs(describe, None if self._own else checkpoint, save_last=more_follow):
                self.history = _joined(before, trainer.history)
                yield self.history[-1]
            self.history = _joined(before, trainer.history)

    def _train_networks(self, progress: Progress) -> None:
        epochs = self.plan.recipe.total_epochs
        entries = self.history if self._reused else self._epochs()
        try:
            for entry in entries if progress else counted(entries, "epoch", epochs):
                if progress:
                    progress(
                        f"epoch {entry['epoch']}/{epochs}  loss {entry['loss']:.4f}  "
                        f"training accuracy {entry['accuracy']:.1f}%  {entry['seconds']:.2f} s"
                    )
        finally:
            if self._own:
                self._own.remember_state()

    def train(self, progress: Progress = print) -> list[Epoch]:
        """Train, from the last checkpoint if there is one, and pass a line an epoch to ``progress``.

        A probe is fitted in one step, so its history has one entry.
        """
        if self._started:  # Training again starts from a new network, as a new run would.
            vars(self).pop("model", None)
            vars(self).pop("probing", None)
        self._started = True
        self.predictions = None
        if self._reused:
            self.history = self._reused["history"]
        with lines(progress):
            if not self.probing:
                self._train_networks(progress)
            elif not self._reused:
                self.history = [self.probing.fit(self.labels(self.plan.drawn), self.prototypes)]
        return self.history

    def _verdicts(self, samples: Sequence[Sample]) -> Iterable[Verdict]:
        if self.probing:
            return self.probing.verdicts(samples)
        assert not isinstance(self.model, Probe)
        view = self.plan.recipe.view
        batches = (
            self._features(samples).split(batch_size(view))
            if self.settings.frozen
            else image_batches(samples, view)
        )
        return image_verdicts(self.model, batches, self.precision)

    def evaluate(self, progress: Progress = None) -> tuple[Tensor, Tensor]:
        """The best guesses for the held-out images, N × 5 with the prediction first, and their N labels.

        A probe that has no held-out images gives those for its training images, each as it was left out.
        """
        plan = self.plan
        with lines(progress):
            if self.probing and not plan.held_out:
                self.scored, verdicts = self.probing.left_out()
            else:
                verdicts = self._verdicts(plan.held_out)
            if not self.scored:
                return torch.zeros(0, 1).long(), torch.zeros(0).long()
            self.predictions = evaluation.decide(verdicts, plan.tree, self.cost if plan.has_tree else None)
        return self.predictions.ranked, self.labels(self.scored)

    def held_out_table(self) -> "pd.DataFrame":
        """What ``predict`` gives for the held-out images, with their ``true_class`` and its ``distance``."""
        if self.predictions is None:
            raise ValueError("there are no predictions yet; call evaluate first")
        samples = self.scored
        table = self.predictions.table(sample.source for sample in samples)
        table.insert(1, "true_class", [sample.name for sample in samples])
        return table.assign(
            distance=self.cost[self.labels(samples), self.predictions.ranked[:, 0]].int().tolist()
        )

    def measure(self, ranked: Tensor, labels: Tensor) -> dict[str, float]:
        """The metrics of what :meth:`evaluate` returned. Those of the tree need a taxonomy."""
        if not len(labels):
            return {}
        parts: dict[str, Any] = {"prototypes": self.prototypes, **self.settings.select("distance")}
        if self.plan.has_tree:
            parts["cost"] = self.cost
        # The other parts of the predictions do not belong to guesses that the caller has cut or reordered.
        if self.predictions and torch.equal(ranked, self.predictions.ranked):
            predictions = self.predictions
            if self.probing and not self.plan.held_out:
                rows = self.probing.evenly_by_scene()
                predictions = predictions.select(rows)
                ranked, labels = ranked[rows], labels[rows]
            parts |= evaluation.extra_parts(predictions)
        return evaluation.measure(Outcome(ranked, labels, **parts), self.plan.tree)

    def finish(self, measured: dict[str, float]) -> Record:
        """Store the weights and the record, and drop the checkpoint."""
        if not self._reused:
            if not self.history or len(self.history) < self.plan.recipe.total_epochs:
                epochs = self.plan.recipe.total_epochs
                raise ValueError(f"only {len(self.history)} of {epochs} epochs are trained; call train first")
            device = next(self.model.parameters()).device  # A probe leaves a GPU that proves faulty.
            record = new_record(
                self.plan, self.history, measured, self.scored, self.notes, device, self.precision
            )
            if self.probing:
                self.probing.add_to_record(record)
            held_out = to_csv(self.held_out_table()) if self.predictions else None
            write_run(self.folder, record, self.model, held_out)
        for checkpoint in self.checkpoints:
            checkpoint.unlink(missing_ok=True)
        return read_record(self.folder)


def run(*, progress: Progress = print, **parameters: Any) -> Record:
    """Run one experiment without Jupyter, store it, and return its record.

    Args:
        progress: Gets a line an epoch, and lines during other long steps; None is silent.
        parameters: Those of the experiment notebook. ``loss`` may also be a function of your own, from
            B × n embeddings, B labels and K × n prototypes to the batch's mean loss.
    """
    function = parameters["loss"] if callable(parameters.get("loss")) else None
    if function:
        parameters["loss"] = passed_name(function)
    experiment = Experiment(Settings.parse(parameters), function)
    experiment.train(progress)
    return experiment.finish(experiment.measure(*experiment.evaluate(progress)))
