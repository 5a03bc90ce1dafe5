"""One run, step by step: prototypes, training, evaluation and the record."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import Tensor
from torch.nn.functional import cross_entropy

import hproto
from hproto import losses, metrics
from hproto.experiment.plan import make_plan
from hproto.experiment.records import FORMAT, RECORD, Record, read_record, write_run
from hproto.images import Sample, load_images
from hproto.images.datasets import fingerprint
from hproto.networks import Classifier
from hproto.notes import note, noting
from hproto.prototypes import distortion_loss, learn_prototypes, slow_placing, uniform_loss
from hproto.settings import CUSTOM_LOSS, Settings
from hproto.training.devices import hardware_name, pick_device, pick_precision
from hproto.training.inference import best_guesses, frozen_features
from hproto.training.loop import Epoch, Trainer

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


class Experiment:
    """The steps of a run, for a notebook that wants to look at each. :func:`run` takes them all.

    Creating one checks the settings and the data. Then call :meth:`train` and :meth:`finish`.

    Args:
        settings: From ``Settings.parse``.
        loss: The function for a ``custom:`` loss.

    Attributes:
        plan: The draw, the tree and the recipe.
        cost: The K × K cost matrix.
        folder: Where the run is stored.
        history: An entry for each epoch trained.
    """

    def __init__(self, settings: Settings, loss: Loss | None = None) -> None:
        if settings.loss.startswith(CUSTOM_LOSS) != (loss is not None):
            raise ValueError("a loss of your own is passed as a function: hproto.run(loss=my_loss)")
        self.settings, self.custom_loss = settings, loss
        self.device = pick_device(settings.device)
        if settings.cuda_graph and self.device.type != "cuda":
            raise ValueError(f"cuda_graph needs a CUDA device, but the device is {self.device}")
        chosen = pick_precision(self.device) if settings.precision == "auto" else settings.precision
        self.precision = "float32" if settings.frozen else chosen
        if settings.threads:
            torch.set_num_threads(settings.threads)
        self.notes: list[str] = []
        with noting(self.notes):
            self.plan = make_plan(settings)
        self.cost = self.plan.tree.cost_matrix()
        self.folder = Path(settings.out or Path("runs", self.plan.run_name)).expanduser()
        if any(path.is_file() for path in (self.folder, *self.folder.parents)):
            raise ValueError(f"out is {self.folder}, where a file is in the way; give a folder")
        if (self.folder / RECORD).exists():
            read_record(self.folder)  # Some other program's file is refused now, and not after training.
        # A function may change under the same name, so a run with one never resumes.
        self.checkpoint = None if loss else self.folder / f"checkpoint-{self.plan.run_id}.pt"
        self.history: list[Epoch] = []
        self._started = False
        for text in self.plan.notes:
            note(self.notes, text)

    def labels(self, samples: Sequence[Sample]) -> Tensor:
        """The N labels of these samples, joined to the tree by name."""
        numbers = {name: number for number, name in enumerate(self.plan.tree.classes)}
        return torch.tensor([numbers[sample.name] for sample in samples])

    @cached_property
    def prototypes(self) -> Tensor | None:
        """K × dim unit rows, or None for cross-entropy."""
        settings = self.settings
        if settings.hierarchy is None or settings.dim is None:
            return None
        options = {name: getattr(settings, name) for name in ("weakening", "distance")}
        options = {name: value for name, value in options.items() if value is not None}
        if slow := slow_placing(len(self.cost)):
            note(self.notes, slow)  # Before the wait, which noting would hold it back for.
        with noting(self.notes):
            placed = learn_prototypes(self.cost, settings.hierarchy, settings.dim, settings.seed, **options)
        if settings.shuffle_tree:  # The same geometry, dealt to the classes at random.
            placed = placed[
                torch.randperm(len(placed), generator=torch.Generator().manual_seed(settings.seed))
            ]
        return placed

    @cached_property
    def model(self) -> Classifier:
        """The network, on the run's device."""
        with torch.random.fork_rng([]):
            torch.manual_seed(self.settings.seed)
            return Classifier(self.plan.recipe, len(self.cost), self.prototypes).to(self.device)

    @cached_property
    def _load(self) -> Callable[[Sequence[Sample]], Tensor]:
        view = self.plan.recipe.view
        return frozen_features(self.model, view) if self.settings.frozen else partial(load_images, view=view)

    def _objective(self) -> Callable[[Tensor, Tensor], Tensor]:
        settings, prototypes = self.settings, self.model.prototypes
        if prototypes is None:
            return partial(cross_entropy, label_smoothing=self.plan.recipe.label_smoothing)
        gamma = settings.threshold(len(prototypes)) or 0.0
        built_in: dict[str, Loss] = {
            "chps": partial(losses.contrastive_loss, gamma=gamma, temperature=settings.temperature or 1.0),
            "hps": losses.hps_loss,
            "hbl": losses.busemann_loss,
        }
        loss = self.custom_loss or built_in[settings.loss]
        return lambda outputs, labels: loss(outputs, labels, prototypes)

    def _describe(self, outputs: Tensor, labels: Tensor) -> Epoch:
        """An epoch's accuracy on the augmented training images, and what pruning did in it."""
        prototypes, settings = self.prototypes, self.settings
        if prototypes is None:
            return {"accuracy": metrics.accuracy(outputs.argmax(dim=1), labels)}
        predicted = torch.cat(
            [losses.cosines(part, prototypes).argmax(dim=1) for part in outputs.split(1024)]
        )
        entry: Epoch = {"accuracy": metrics.accuracy(predicted, labels)}
        if self.custom_loss:
            return entry
        gamma = settings.threshold(len(prototypes))
        pruning = metrics.pruning_by_distance(
            outputs, labels, prototypes, self.cost, gamma, settings.temperature or 1
        )
        # At gamma of 1/K or less, each mistake leaves a survivor. Here nine in ten leave none.
        if gamma is not None and sum(pruning["survivors"].values()) < 0.1 * (1 - entry["accuracy"] / 100):
            note(self.notes, losses.PRUNED_EVERYTHING)
        return entry | {name: {str(at): value for at, value in row.items()} for name, row in pruning.items()}

    def trainer(self) -> Trainer:
        """The loop for this run, with its drawn images on the device."""
        settings, drawn = self.settings, self.plan.drawn
        inputs, labels = self._load(drawn).to(self.device), self.labels(drawn).to(self.device)
        network = self.model.head if settings.frozen else self.model
        options = (self.plan.recipe, settings.seed, self.precision, settings.cuda_graph)
        return Trainer(network, inputs, labels, self._objective(), *options)

    def train(self, progress: Callable[[str], object] | None = print) -> list[Epoch]:
        """Train, from the last checkpoint if there is one, and pass a line an epoch to ``progress``."""
        if self._started:  # Training again starts from a new network, as a new run would.
            vars(self).pop("model", None)
        self._started = True
        trainer, epochs = self.trainer(), self.plan.recipe.epochs
        self.history = trainer.history
        for entry in trainer.epochs(self._describe, self.checkpoint):
            if progress:
                progress(
                    f"epoch {entry['epoch']}/{epochs}  loss {entry['loss']:.4f}  "
                    f"training accuracy {entry['accuracy']:.1f}%  {entry['seconds']:.2f} s"
                )
        return self.history

    def evaluate(self) -> tuple[Tensor, Tensor]:
        """The best guesses for the held-out images, N × 5 with the prediction first, and their N labels."""
        plan = self.plan
        scores, ranked = best_guesses(self.model, plan.held_out, plan.recipe.view, self._load, self.precision)
        if not scores.isfinite().all():
            raise FloatingPointError(f"the network's outputs are not finite after epoch {len(self.history)}")
        return ranked, self.labels(plan.held_out)

    def measure(self, ranked: Tensor, labels: Tensor) -> dict[str, float]:
        """The metrics of what :meth:`evaluate` returned. Those of the tree need a taxonomy."""
        predicted = ranked[:, 0]
        found = {
            "accuracy": metrics.accuracy(predicted, labels),
            "top5_accuracy": metrics.accuracy(ranked, labels),
        }
        if self.settings.taxonomy:
            found["hierarchical_cost"] = float(metrics.hierarchical_cost(predicted, labels, self.cost))
            found["mistake_severity"] = float(metrics.mistake_severity(predicted, labels, self.cost))
            levels = metrics.level_accuracies(predicted, labels, self.plan.tree.ancestors())
            found |= {f"accuracy_level_{level}": value for level, value in enumerate(levels, start=1)}
        if self.prototypes is not None:
            found["uniform_loss"] = float(uniform_loss(self.prototypes))
            if self.settings.taxonomy:
                distance = self.settings.distance or "cosine"
                found["distortion"] = float(distortion_loss(self.prototypes, self.cost, distance))
        return found

    def finish(self, measured: dict[str, float]) -> Record:
        """Store the weights and the record, and drop the checkpoint."""
        plan = self.plan
        if len(self.history) != plan.recipe.epochs:
            raise ValueError(f"only {len(self.history)} of {plan.recipe.epochs} epochs are trained")
        record = {
            "format": FORMAT,
            "run_id": plan.run_id,
            "settings": self.settings.defining(),
            "images_id": plan.images_id,
            "tree_id": plan.tree_id,
            "pretrained": self.settings.backbone is not None,
            "metrics": measured,
            "seconds": sum(entry["seconds"] for entry in self.history),
            "notes": self.notes,
            "device": self.device.type,
            "hardware": hardware_name(self.device),
            "threads": torch.get_num_threads(),
            "precision": self.precision,
            "cuda_graph": self.settings.cuda_graph,
            "versions": {
                "hproto": hproto.__version__,
                "python": platform.python_version(),
                "torch": str(torch.__version__),
                "torchvision": torchvision.__version__,
            },
            "data": {
                "split": plan.split,
                "drawn": len(plan.drawn),
                "evaluated": len(plan.held_out),
                "draw_id": fingerprint(plan.drawn)[:12],
            },
            "recipe": asdict(plan.recipe),
            "classes": plan.tree.classes,
            "paths": plan.tree.paths,
            "history": self.history,
        }
        write_run(self.folder, record, self.model)
        if self.checkpoint:
            self.checkpoint.unlink(missing_ok=True)
        return read_record(self.folder)


def run(*, progress: Callable[[str], object] | None = print, **parameters: Any) -> Record:
    """Run one experiment without Jupyter, store it, and return its record.

    Args:
        progress: Gets a line an epoch; None is silent.
        parameters: Those of the experiment notebook. ``loss`` may also be a function of your own, from
            B × n embeddings, B labels and K × n prototypes to the batch's mean loss.
    """
    function = parameters["loss"] if callable(parameters.get("loss")) else None
    if function:
        parameters["loss"] = CUSTOM_LOSS + getattr(function, "__name__", type(function).__name__)
    experiment = Experiment(Settings.parse(parameters), function)
    experiment.train(progress)
    return experiment.finish(experiment.measure(*experiment.evaluate()))
