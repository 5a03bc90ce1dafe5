"""What a fitted probe makes of the labels that it was given."""

from collections.abc import Iterable, Sequence

import pandas as pd
import torch

from hproto.decisions import Verdict
from hproto.experiment.steps import Experiment
from hproto.images import Sample


def _paths(samples: Iterable[Sample]) -> list[str | None]:
    return [sample.source if isinstance(sample.source, str) else None for sample in samples]


def _judged(run: Experiment, samples: Sequence[Sample], verdicts: Iterable[Verdict]) -> pd.DataFrame:
    classes, labels = run.plan.tree.classes, run.labels(samples)
    parts, done = [], 0
    for verdict in verdicts:
        assert verdict.familiar is not None
        own = labels[done : done + len(verdict.scores), None]
        done += len(own)
        probability, suggestion = verdict.probabilities.max(dim=1)
        rival = verdict.scores.scatter(1, own, -torch.inf).amax(dim=1)
        columns = {
            "suggestion": [classes[number] for number in suggestion.tolist()],
            "probability": probability.tolist(),
            "doubt": (rival - verdict.scores.gather(1, own)[:, 0]).tolist(),
            "stray": (~verdict.familiar).tolist(),
        }
        parts.append(pd.DataFrame(columns))
    given = pd.DataFrame({"path": _paths(samples), "label": [sample.name for sample in samples]})
    return given.join(pd.concat(parts, ignore_index=True))


def doubtful_labels(run: Experiment) -> pd.DataFrame:
    """Every photo that has a class, with the most doubtful first.

    ``doubt`` is how far the best other class's score is above the label's, and a ``stray`` is unlike every
    class. A training photo is judged as it was left out. One that could not be is judged by the whole model.
    """
    assert run.probing
    left_out, verdicts = run.probing.left_out()
    seen = set(map(id, left_out))
    others = [sample for sample in (*run.plan.drawn, *run.plan.held_out) if id(sample) not in seen]
    tables = [_judged(run, left_out, verdicts)] if left_out else []
    tables += [_judged(run, others, run.probing.verdicts(others))] if others else []
    return pd.concat(tables).sort_values(["stray", "doubt"], ascending=False, ignore_index=True)


def proposed_labels(run: Experiment) -> pd.DataFrame:
    """The likeliest class within its group for each photo that is known only to one, surest first."""
    assert run.probing
    samples, groups = zip(*run.plan.grouped, strict=True)
    verdicts = run.probing.verdicts(samples, run.plan.tree.members(groups))
    probabilities, numbers = zip(*(verdict.probabilities.max(dim=1) for verdict in verdicts), strict=True)
    classes = run.plan.tree.classes
    columns = {
        "path": _paths(samples),
        "label": list(map(" > ".join, groups)),
        "suggestion": [classes[number] for number in torch.cat(numbers).tolist()],
        "probability": torch.cat(probabilities).tolist(),
    }
    return pd.DataFrame(columns).sort_values("probability", ascending=False, ignore_index=True)
