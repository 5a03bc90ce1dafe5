"""What the probe says and does on real collections, where a grid cannot ask for it.

``python -m benchmarks.real_photos TABLE`` writes ``book/results/probe/TABLE.csv``. It needs the image folders
of the study ``probe``, ``sign-tracks`` and CIFAR-100.
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from hproto import Experiment, Settings
from hproto.decisions import Verdict
from hproto.experiment import evaluation
from hproto.images import Sample
from hproto.images.datasets import find_folder, load_dataset
from hproto.images.splits import Dataset, draw
from hproto.metrics import Outcome, measure
from hproto.planning.identity import Sources
from hproto.probe.features import LAST
from hproto.reporting.findings import accuracy_range
from hproto.studies import RESULTS

COLLECTIONS = ("grocery", "cub50", "plankton")
SMALL_COLLECTIONS = {"cub50": 50, "cifar100": 25}  # Each with how many of its classes are used.
SEEDS = range(5)
NEW_ONE_IN = 5
TO_CLASS, TO_GROUP = 3, 7

Row = dict[str, Any]


def sources_of(name: str) -> Sources:
    """A collection's images and tree."""
    return Sources.of(Settings.parse({"dataset": name}))


def fitted(name: str, dataset: Dataset, out: str | None = None) -> Experiment:
    """The default probe, fitted to all the training images of a changed copy of a collection."""
    sources = sources_of(name)
    vars(sources)["dataset"] = dataset
    settings = Settings.parse({"dataset": name, "recipe": "probe", "shots": "all", "out": out})
    run = Experiment(settings, sources=sources)
    run.train(None)
    return run


def verdicts(run: Experiment, samples: Sequence[Sample]) -> Iterator[Verdict]:
    """The probe's verdicts on any images."""
    return run.learner.verdicts(samples)


def measured_on(run: Experiment, samples: Sequence[Sample]) -> dict[str, float]:
    """The probe's metrics on any labelled images."""
    new = evaluation.decide(verdicts(run, samples), run.plan.tree)
    return measure(Outcome(new.ranked, run.labels(samples), **evaluation.extra_parts(new)))


def estimates() -> Iterator[Row]:
    """The accuracy that ``fit`` prints for a collection's training folder alone, against its test folder."""
    for name in (*COLLECTIONS, "sign-tracks"):
        sources = sources_of(name)
        whole, whole_tree = sources.dataset, sources.whole_tree
        run = fitted(name, load_dataset(str(find_folder(name) / "train"), whole_tree, hold_out=False))
        assert run.learner.fitted
        printed = run.measure(*run.evaluate())
        found = measured_on(run, whole.test)
        row = {"dataset": name, "photos": len(whole.train), "scenes": int(run.learner.fitted.sizes.sum())}
        kept = ("accuracy", "given_answers_right", "answers_exact", "answers_empty", "familiar")
        yield row | {"printed": printed["accuracy"]} | {metric: found[metric] for metric in kept}


def few_photos() -> Iterator[Row]:
    """The accuracy and interval that ``fit`` prints for a few photos a class, against 500 test photos."""
    wholes = {name: sources_of(name).dataset for name in SMALL_COLLECTIONS}
    for (name, count), shots, seed in product(SMALL_COLLECTIONS.items(), (2, 3, 5), SEEDS):
        whole = wholes[name]
        classes = sorted({sample.name for sample in whole.train})[:count]
        drawn = [sample for sample in draw(whole.train, shots, seed) if sample.name in classes]
        test = [sample for sample in draw(whole.test, 500 // count, seed=0) if sample.name in classes]
        with TemporaryDirectory() as folder:
            run = fitted(name, replace(whole, train=drawn, test=[], split=""), out=folder)
            record = run.finish(run.measure(*run.evaluate()))
        low, high = accuracy_range(record)
        row = {"dataset": name, "classes": count, "shots": shots, "seed": seed}
        row |= {"printed": record["metrics"]["accuracy"], "low": low, "high": high}
        yield row | {"accuracy": measured_on(run, test)["accuracy"]}


def _percent(flags: torch.Tensor) -> float:
    return 100 * float(flags.double().mean())


def novelty() -> Iterator[Row]:
    """Five photos a class, with a random fifth of the classes held out as new ones."""
    for name, seed in product(COLLECTIONS, SEEDS):
        whole = sources_of(name).dataset
        classes = sorted({sample.name for sample in whole.train})
        order = torch.randperm(len(classes), generator=torch.Generator().manual_seed(seed))
        unseen = {classes[number] for number in order[: len(classes) // NEW_ONE_IN]}
        drawn = [sample for sample in draw(whole.train, 5, seed) if sample.name not in unseen]
        run = fitted(name, replace(whole, train=drawn, test=[]))
        probe, tree = run.model, run.plan.tree
        layers = run.learner.store.joined(whole.test, probe.choice.views, probe.choice.layers)
        verdict = probe.judge(layers)
        assert verdict.familiar is not None
        is_new = torch.tensor([sample.name in unseen for sample in whole.test])
        row = {
            "novelty_auroc": 100 * roc_auc_score(is_new, verdict.novelty),
            "cosine_auroc": 100
            * roc_auc_score(is_new, -(layers[LAST] @ probe.head.class_means.T).amax(dim=1)),
            "new_familiar": _percent(verdict.familiar[is_new]),
        }
        for ending, one in (("", verdict), ("_unchecked", Verdict(verdict.scores, verdict.probabilities))):
            named = torch.tensor([answer in tree.paths for answer in one.hedges(tree).answers()])
            row[f"new_named{ending}"] = _percent(named[is_new])
            row[f"known_named{ending}"] = _percent(named[~is_new])
        yield {"dataset": name, "seed": seed} | row


def groups() -> Iterator[Row]:
    """Three labelled photos a class, without and with seven more that are labelled to the class's parent."""
    for name, seed in product(COLLECTIONS, SEEDS):
        sources = sources_of(name)
        whole, tree = sources.dataset, sources.tree_of(sources.classes)
        parents = {label: path[:-1] for label, path in zip(tree.classes, tree.paths, strict=True)}
        labelled = draw(whole.train, TO_CLASS, seed)
        more = [sample for sample in draw(whole.train, TO_CLASS + TO_GROUP, seed) if sample not in labelled]
        grouped = tuple((sample, parents[sample.name]) for sample in more if parents[sample.name])
        row: Row = {"dataset": name, "seed": seed}
        for column, extra in (("without", ()), ("with", grouped)):
            run = fitted(name, replace(whole, train=labelled, grouped=extra))
            row[column] = run.measure(*run.evaluate())["accuracy"]
        yield row


def examples() -> Iterator[Row]:
    """Rows of ``predict`` from five groceries a class: the first with each kind of answer, and a bird."""
    whole = sources_of("grocery").dataset
    run = fitted("grocery", replace(whole, train=draw(whole.train, 5, seed=0), test=[]))
    samples = [*draw(whole.test, 1, seed=0), sources_of("cub50").dataset.test[0]]
    table = evaluation.decide(verdicts(run, samples), run.plan.tree).table(sample.name for sample in samples)
    kinds = [table["answer"] == table["tree_path"], table["answer"] == "", table["path"] == table["class"]]
    shown = table.groupby([*kinds, table["familiar"]]).head(1).sort_values("probability", ascending=False)
    columns = ["truth", "class", "probability", "answer", "familiar", "novelty"]
    yield from shown.rename(columns={"path": "truth"})[columns].to_dict("records")


TABLES = {table.__name__: table for table in (estimates, few_photos, novelty, groups, examples)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    table = parser.parse_args().table
    with warnings.catch_warnings(action="ignore"):
        pd.DataFrame(TABLES[table]()).round(2).to_csv(RESULTS / "probe" / f"{table}.csv", index=False)
