"""How well a run did, in plain sentences."""

import math

from hproto.decisions import CONFIDENCE
from hproto.experiment.formats import Record

Z = 1.96
UNEVEN = 1.5  # The largest class over the smallest.
FEW_SCENES = 5  # Per class. Up to here, leaving one out costs several points.
RELATED = 0.9  # Scenes over photos.
UNSEEN = (
    "No estimate can see a change of place, camera or light. If new photos will differ in those, expect "
    "less, and put some like them in a test folder."
)
LAYER_WORDS = {
    "last": "the network's last layer",
    "late": "a late layer of the network",
    "middle": "a middle layer of the network",
    "early": "an early layer of the network",
    "edges": "the directions of edges",
}
VIEW_WORDS = {"centre": " and at its centre, enlarged", "turned": " and at the same photo turned on its side"}


def wilson_interval(percent: float, count: float) -> tuple[float, float]:
    """The 95% interval of a percentage of ``count`` independent trials."""
    share = percent / 100
    centre = share + Z**2 / (2 * count)
    half = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    scale = 100 / (1 + Z**2 / count)
    return max(0.0, scale * (centre - half)), min(100.0, scale * (centre + half))


def _was_held_out(record: Record) -> bool:
    return bool(record["data"]["split"]) or record["settings"]["evaluation"] == "validation"


def _share_left_out(record: Record) -> float:
    """How much of its class the average tested scene took with it. It is zero for held-out images."""
    if _was_held_out(record):
        return 0.0
    sizes = [size for size in record["scenes"] if size > 1]
    return len(sizes) / max(sum(sizes), 1)


def accuracy_range(record: Record) -> tuple[int, int]:
    """The 95% interval of the accuracy on new photos, in whole percents.

    A left-out scene is judged by a head that knows its class less well than the final one does. So the upper
    end allows for the errors to fall in proportion to the scenes that are put back.
    """
    data = record["data"]
    low, high = wilson_interval(record["metrics"]["accuracy"], data.get("independent", data["evaluated"]))
    return math.floor(low), math.ceil(high + (100 - high) * _share_left_out(record))


def _accuracy(record: Record) -> list[str]:
    data = record["data"]
    classes = f"{len(record['classes']):,} classes"
    if not data["evaluated"]:
        return [
            f"The model has learned {classes} from {data['drawn']:,} photos. It cannot be scored, since no "
            "class has photos of two different scenes."
        ]
    accuracy = record["metrics"]["accuracy"]
    low, high = accuracy_range(record)
    interval = f"With 95% confidence, it lies between {low}% and {high}%."
    if _was_held_out(record):
        return [
            f"Accuracy is {accuracy:.1f}% on {data['evaluated']:,} held-out images, after learning {classes} "
            f"from {data['drawn']:,} others. {interval}"
        ]
    lines = [
        f"Accuracy is {accuracy:.1f}%, estimated by leaving out {data['evaluated']:,} photos in turn. "
        f"{interval} The model has learned {classes} from all {data['drawn']:,} photos."
    ]
    if (scenes := sum(record["scenes"])) < RELATED * data["drawn"]:
        lines.append(
            f"The photos look related: they show about {scenes:,} different scenes, as far as can be told. "
            "Each counts as one. Shots of one scene that look less alike may have been missed, which makes "
            "the estimate too high. To be sure, put photos of other scenes in a test folder."
        )
    elif _share_left_out(record) >= 1 / FEW_SCENES:
        lines.append(
            "With so few photos of each class, leaving one out makes the test harder. New photos of the same "
            "kind will probably do better than the estimate."
        )
    return lines


def _over_classes(record: Record) -> list[str]:
    metrics = record["metrics"]
    if "class_mean_accuracy" not in metrics:
        return []
    mean, sizes = metrics["class_mean_accuracy"], record["class_sizes"]
    lines = []
    if (scored := record["data"]["classes_scored"]) < len(sizes):
        lines.append(
            f"Only {scored:,} of the {len(sizes):,} classes could be scored. The others may do worse."
        )
    if scored > 1 and (max(sizes) >= UNEVEN * min(sizes) or abs(mean - metrics["accuracy"]) >= 1):
        lines.append(f"The classes are uneven. The mean over the classes is {mean:.1f}%.")
    return lines


def _answers(metrics: dict[str, float]) -> list[str]:
    if "answers_empty" not in metrics:
        return []
    if "given_answers_right" not in metrics:
        return [f"At a confidence of {CONFIDENCE}, no photo gets an answer: the model is never that sure."]
    exact, empty = metrics["answers_exact"], metrics["answers_empty"]
    return [
        f"At a confidence of {CONFIDENCE}, {exact:.1f}% of the photos get a class as their answer, "
        f"{max(0, 100 - exact - empty):.1f}% a group, and {empty:.1f}% no answer. Of the answers given, "
        f"{metrics['given_answers_right']:.1f}% are right."
    ]


def findings(record: Record) -> list[str]:
    """A run's accuracy, what it rests on, and how its answers did."""
    return [*_accuracy(record), *_over_classes(record), *_answers(record["metrics"])]


def chosen_features(record: Record) -> list[str]:
    """A sentence on what a probe looks at, or none for any other run."""
    if "features" not in record:
        return []
    views = "".join(VIEW_WORDS[view] for view in record["features"]["views"][1:])
    layers = " and ".join(
        words for name, words in LAYER_WORDS.items() if name in record["features"]["layers"]
    )
    photo = "the central square of each photo" if record["recipe"]["view"]["crop"] else "the whole photo"
    return [f"The model looks at {photo}{views}. It goes by {layers}."]
