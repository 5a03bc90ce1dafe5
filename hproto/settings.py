"""The parameters of a run: their meaning as people type them, and which of them identify it."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from hproto._support.hashing import digest
from hproto._support.names import nearest_name
from hproto.prototypes import DISTANCES, HIERARCHIES, WEAKENING
from hproto.recipes import RECIPES

LOSSES = ("chps", "hps", "hbl", "ce")
CUSTOM_LOSS = "custom:"
OWN_TAXONOMY = {"digits": "digits", "cifar100": "cifar100", "cub200": "cub200", "cub50": "cub200"}
RUNTIME = ("device", "precision", "threads", "cuda_graph", "out")
PAPER_ON_CUB = (("paper", "cub200"), ("paper", "cub200-corrected"))
MAX_DIM = 4096

Reader = Callable[[Any], Any]


def _choice(*choices: str, **aliases: str) -> Reader:
    def read(value: Any) -> str:
        word = str(value).strip().lower()
        if aliases.get(word, word) not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return aliases.get(word, word)

    return read


def _number(value: Any) -> float:
    """NaN for what is not a number, so that every range check fails."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def _whole(lowest: int, highest: int, word: str | None = None) -> Reader:
    def read(value: Any) -> int | str:
        if word and str(value).strip().lower() == word:
            return word
        if not (lowest <= _number(value) <= highest and _number(value).is_integer()):
            raise ValueError(
                f"give a whole number from {lowest} to {highest:,}" + (f", or {word}" if word else "")
            )
        return int(_number(value))

    return read


def _real(lowest: float, highest: float) -> Reader:
    def read(value: Any) -> float:
        if not lowest <= _number(value) <= highest:
            raise ValueError(f"give a number from {lowest:g} to {highest:g}")
        return _number(value)

    return read


def _gamma(value: Any) -> float | str:
    multiple = re.fullmatch(r"(.+)/\s*k", str(value).strip().lower())
    number = _number(multiple[1] if multiple else value)
    if not 0 <= number <= (1e6 if multiple else 1):
        raise ValueError("give a number from 0 to 1, or a multiple of chance such as 1/K or 0.9/K")
    return f"{number:.12g}/K" if multiple and number else abs(number)


def _loss(value: Any) -> str:
    return value if str(value).startswith(CUSTOM_LOSS) else _choice(*LOSSES)(value)


def _flag(value: Any) -> bool:
    spellings = {"yes": "true", "1": "true", "no": "false", "0": "false"}
    return _choice("true", "false", **spellings)(value) == "true"


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike):
        raise ValueError("give a name or a path, in quotes if it looks like something else")
    return str(value)


def _device(value: Any) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", word := str(value).strip().lower()):
        raise ValueError("choose from auto, cpu, cuda, cuda:N, mps")
    return word


READERS: dict[str, Reader] = {
    "dataset": _text,
    "taxonomy": _text,
    "recipe": _choice(*RECIPES),
    "loss": _loss,
    "gamma": _gamma,
    # YAML reads the paper's word "no" as False.
    "hierarchy": _choice(*HIERARCHIES, no="uniform", false="uniform"),
    "shots": _whole(1, 10**7, "all"),
    "seed": _whole(0, 2**32 - 1),
    "dim": _whole(2, MAX_DIM),
    "temperature": _real(1e-3, 1e3),
    "epochs": _whole(1, 100_000),
    "weakening": _real(0, 1),
    "distance": _choice(*DISTANCES),
    "shuffle_tree": _flag,
    "backbone": _text,
    "frozen": _flag,
    "evaluation": _choice("test", "validation", val="validation"),
    "device": _device,
    "precision": _choice("auto", "float32", "bfloat16"),
    "threads": _whole(1, 1024),
    "cuda_graph": _flag,
    "out": _text,
}


@dataclass(frozen=True)
class Settings:
    """A run's parameters, as the manual lists them. Build it with :meth:`parse`.

    A setting that the run ignores, such as ``gamma`` under ``hps``, is None.
    """

    dataset: str = "digits"
    taxonomy: str | None = None
    recipe: str = "quick"
    loss: str = "chps"
    gamma: float | str | None = "1/K"
    hierarchy: str | None = "full"
    shots: int | str = 10
    seed: int = 0
    dim: int | None = 64
    temperature: float | None = 1.0
    epochs: int | None = None
    weakening: float | None = WEAKENING
    distance: str | None = "cosine"
    shuffle_tree: bool | None = False
    backbone: str | None = None
    frozen: bool | None = False
    evaluation: str = "test"
    device: str = "auto"
    precision: str = "auto"
    threads: int | None = None
    cuda_graph: bool = False
    out: str | None = None

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Settings:
        """Check and normalise parameters from Python, papermill, YAML or a table. Empty means the default.

        Raises:
            ValueError: Naming the unknown parameter or value, and the choices.
        """
        values = {}
        for name, value in given.items():
            if name not in READERS:
                raise ValueError(
                    f"there is no parameter {name!r}; did you mean {nearest_name(str(name), READERS)!r}? "
                    f"The parameters are {', '.join(READERS)}"
                )
            if value is None or str(value).strip() in ("", "None", "null"):
                continue
            try:
                values[name] = READERS[name](value)
            except ValueError as error:
                raise ValueError(f"{name} is {value!r}; {error}") from None
        settings = cls(**values)
        if settings.backbone and settings.recipe == "paper":
            raise ValueError("the paper recipe trains from scratch; use recipe quick with a backbone")
        changes: dict[str, Any] = {"taxonomy": settings.taxonomy or OWN_TAXONOMY.get(settings.dataset)}
        if "weakening" not in values and (settings.recipe, changes["taxonomy"]) in PAPER_ON_CUB:
            changes["weakening"] = 0.97
        changes.update(dict.fromkeys(settings._ignored()))
        return replace(settings, **changes)

    def _ignored(self) -> list[str]:
        placed = self.loss != "ce"
        used = {
            ("hierarchy", "dim"): placed,
            ("gamma", "temperature"): self.loss == "chps",
            ("distance", "shuffle_tree"): placed and self.hierarchy != "uniform",
            ("weakening",): placed and self.hierarchy == "weak",
            ("frozen",): self.backbone is not None,
        }
        return [name for names, matters in used.items() if not matters for name in names]

    def defining(self) -> dict[str, Any]:
        """The settings that define the experiment: all but where and on what it runs."""
        return {name: value for name, value in asdict(self).items() if name not in RUNTIME}

    def threshold(self, classes: int) -> float | None:
        """Gamma as a number, for this many classes."""
        if isinstance(self.gamma, str):
            return min(1.0, float(self.gamma.removesuffix("/K")) / classes)
        return self.gamma

    def run_id(self, images_id: str | None = None, tree_id: str | None = None) -> str:
        """What identifies a run. Defaults are left out of it, so that a new parameter reruns nothing.

        A user's folder and taxonomy file count by their content, given here, and not by their path.
        """
        values = self.defining() | {
            "dataset": images_id or self.dataset,
            "taxonomy": tree_id or self.taxonomy,
        }
        defaults = {field.name: field.default for field in fields(self)}
        changed = {name: value for name, value in values.items() if value not in (None, defaults[name])}
        return digest(json.dumps(changed, sort_keys=True).encode())[:12]

    def run_name(self, run_id: str) -> str:
        """A folder name that says the main settings and ends with the run's id."""
        dataset = re.split(r"[/\\]", self.dataset.rstrip("/\\"))[-1][:40]
        gamma = f"{self.gamma:g}" if isinstance(self.gamma, float) else self.gamma
        parts = [dataset, self.loss, gamma, self.hierarchy, f"{self.shots}shots", f"seed{self.seed}", run_id]
        return re.sub(r"[^\w.-]", "", "-".join(filter(None, parts))).lstrip(".-")


def notebook_settings(namespace: Mapping[str, Any]) -> Settings:
    """The settings in a notebook's ``globals()``.

    papermill only warns about a misspelt parameter, so the names in the cell that it injected, which
    IPython keeps in ``In``, are checked too.
    """
    injected = "\n".join(cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n"))
    names = [*re.findall(r"^(\w+) = ", injected, flags=re.MULTILINE), *READERS]
    return Settings.parse({name: namespace.get(name) for name in names})
