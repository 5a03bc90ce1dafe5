"""The report of ``hproto fit``, for a reader who knows no machine learning. It has no script."""

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import pandas as pd

from hproto._support.commands import command_line
from hproto.experiment.folder import DOUBTFUL
from hproto.experiment.formats import Record
from hproto.experiment.steps import Experiment
from hproto.images import Sample
from hproto.photos.changes import changes
from hproto.photos.doubts import look_wrong
from hproto.photos.origin import nearby, short_name
from hproto.photos.pages import thumbnail, whole_page
from hproto.reporting.findings import UNSEEN, accuracy_range, chosen_features, findings, wilson_interval

SIDE = 160
MOST_MISTAKES = 15
MOST_PAIRS = 10
MOST_NEEDY = 5
FEW_PHOTOS = 5
WEAK = 0.8  # A class that is recognised less often than this needs photos.
TOO_SURE = 5.0  # Points by which the mean probability may exceed the accuracy.


def _name(text: str) -> str:
    return f"<bdi>{escape(text)}</bdi>"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def _paragraphs(lines: Iterable[str]) -> str:
    return "\n".join(f"<p>{escape(line)}</p>" for line in lines)


def _card(headline: str, html: str) -> str:
    return f"<section><strong>{escape(headline)}</strong><p>{html}</p></section>"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The cells of ``rows`` are HTML."""
    top = "".join(f'<th scope="col">{heading}</th>' for heading in header)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><thead><tr>{top}</tr></thead><tbody>{body}</tbody></table>"


def _classes(record: Record, scored: pd.DataFrame | None) -> pd.DataFrame:
    """Each class's group and counts. Those that cannot be tested come first, and then the weakest."""
    columns = {
        "group": [" > ".join(path[:-1]) for path in record["paths"]],
        "photos": record["class_sizes"],
        "different": record.get("scenes", record["class_sizes"]),
    }
    table = pd.DataFrame(columns, index=record["classes"]).assign(tested=0, right=0)
    if scored is not None:
        right = scored["distance"].eq(0).groupby(scored["true_class"])
        table["tested"] = right.size().reindex(table.index, fill_value=0)
        table["right"] = right.sum().reindex(table.index, fill_value=0)
    table["share"] = table["right"] / table["tested"]
    return table.sort_values(["share", "different"], na_position="first", kind="stable")


def _quality_card(record: Record) -> str:
    data = record["data"]
    if not data["evaluated"]:
        return _card("It cannot be tested yet", "Each class needs photos from at least two occasions.")
    accuracy = record["metrics"]["accuracy"]
    low, high = accuracy_range(record)
    return _card(
        f"It gets {accuracy:.0f} in 100 photos right",
        f"That is on photos that it had not learned from. On more of the same kind, expect {low} to {high}.",
    )


def _needs_card(classes: pd.DataFrame) -> str:
    needy = classes[(classes["share"] < WEAK) | (classes["different"] < FEW_PHOTOS)]
    if needy.empty:
        return _card("No class is short of photos", "More photos, from other days and places, still help.")
    names = []
    for name, row in needy.head(MOST_NEEDY).iterrows():
        few = _count(row["different"], "photo", "different photos")
        reason = f"{row['right']:,} of {row['tested']:,} right" if row["share"] < WEAK else few
        names.append(f"{_name(str(name))} <small>({reason})</small>")
    more = f', and <a href="#classes">{len(needy) - len(names):,} more</a>' if len(needy) > len(names) else ""
    return _card(f"{_count(len(needy), 'class needs', 'classes need')} photos", f"{', '.join(names)}{more}.")


def _labels_card(doubts: pd.DataFrame | None) -> str:
    if doubts is None:
        return _card("The labels are not checked", "Only the default recipe can check them.")
    count = int(look_wrong(doubts).sum())
    if not count:
        return _card("No label looks wrong", f"{DOUBTFUL} lists all photos, the most doubtful first.")
    return _card(
        f"{_count(count, 'label looks', 'labels look')} wrong",
        "The model sees another class there. It may be the one that is mistaken.",
    )


def predict_command(model: Path, record: Record) -> str:
    """The command that classifies new photos with this model."""
    network = ["--network", record["settings"]["network"]] if record.get("network_id") else []
    return command_line("hproto", "predict", model, "NEW_PHOTOS", *network, "--out", "predictions.xlsx")


def _next_step(model: Path, record: Record, can_review: bool) -> str:
    folder = Path(nearby(model.resolve(), Path.cwd()) or "MODEL")
    predict = predict_command(folder, record)
    classify = f"<p>To classify a folder of new photos:</p><pre>{escape(predict)}</pre>"
    if not can_review:
        return classify
    review = command_line("hproto", "review", folder, "--out", "review.html")
    return (
        "<p><b>Next,</b> check the labels: run this where you ran hproto fit, and open review.html. To "
        f"sort new photos there too, add their folder.</p><pre>{escape(review)}</pre>{classify}"
    )


def _sureness(record: Record, scored: pd.DataFrame | None) -> str:
    """A warning if the probabilities promise more than the test bears out, beyond chance."""
    if scored is None or "probability" not in scored:
        return ""
    accuracy = 100 * scored["distance"].eq(0).mean()
    claimed = 100 * scored["probability"].mean()
    high = wilson_interval(accuracy, record["data"].get("independent", len(scored)))[1]
    if claimed <= max(high, accuracy + TOO_SURE):
        return ""
    return (
        f'<p class="warning"><b>The model is too sure.</b> On average it is {claimed:.0f}% sure, but it is '
        f"right on {accuracy:.0f}% of the photos. Check even the answers that it is sure of.</p>"
    )


def _how_good(record: Record) -> str:
    lines = findings(record)
    said = " ".join(lines)
    meanings = {
        "Accuracy": "Accuracy is the share of photos that get the right class.",
        "held-out": "Held-out images were kept from the model while it learned, to test it fairly.",
        "leaving out": "To leave a photo out is to test it on a model that learned only from other photos.",
        "scenes": "A scene is a set of photos that are nearly alike, or from one occasion.",
        "a confidence of": "A confidence of 0.9 means that the model answers only if it is 90% sure. If it "
        "is unsure of the class, it may still be sure of the group.",
    }
    explained = escape(" ".join(meaning for word, meaning in meanings.items() if word in said))
    caveat = [UNSEEN] if record["metrics"] else []
    return f'<h2>How good it is</h2>{_paragraphs([*lines, *caveat])}<p class="faint">{explained}</p>'


def _mistake(run: Experiment, sample: Sample, row: "pd.Series", root: Path) -> str:
    picture = thumbnail(sample, run.plan.recipe.view, (SIDE, SIDE))
    sure = f", {min(row['probability'], 0.99):.0%} sure" if "probability" in row else ""
    file = short_name(Path(sample.source), root) if isinstance(sample.source, str) else ""
    return (
        f'<figure><img src="{picture}" alt="A photo labelled {escape(sample.name)}"><figcaption>Labelled '
        f"<b>{_name(sample.name)}</b>, taken for <b>{_name(row['class'])}</b>{sure}"
        f"<small>{_name(file)}</small></figcaption></figure>"
    )


def _mistakes(run: Experiment, scored: pd.DataFrame, root: Path) -> str:
    wrong = scored[scored["distance"] > 0]
    if wrong.empty:
        return "<h2>The worst mistakes</h2><p>It made no mistake on the photos that it was tested on.</p>"
    worst = wrong.nlargest(MOST_MISTAKES, "probability" if "probability" in wrong else "score")
    figures = "\n".join(_mistake(run, run.scored[place], row, root) for place, row in worst.iterrows())
    pairs = Counter(zip(wrong["true_class"], wrong["class"], strict=True)).most_common(MOST_PAIRS)
    rows = ((_name(label), _name(guess), times) for (label, guess), times in pairs)
    return (
        f"<h2>The worst mistakes</h2><p>It made {_count(len(wrong), 'mistake', 'mistakes')}. Those that it "
        "was surest of come first, and there the label is often what is wrong. Photos are shown square, as "
        f'the model gets them.</p><div class="photos">{figures}</div>'
        f"<h2>The commonest mix-ups</h2>{_table(['Labelled', 'Taken for', 'Times'], rows)}"
    )


def _class_table(classes: pd.DataFrame) -> str:
    rows = (
        (
            f"{_name(str(name))}<small>{_name(row['group'])}</small>",
            f"{row['right']:,} of {row['tested']:,} ({row['share']:.0%})" if row["tested"] else "not tested",
            f"{row['photos']:,}",
        )
        for name, row in classes.iterrows()
    )
    table = _table(["Class", "Right", "Photos learned from"], rows)
    return f'<h2 id="classes">Every class, the weakest first</h2>{table}'


def _workings(record: Record) -> str:
    lines = chosen_features(record)
    if not lines:
        return ""
    meaning = (
        "The network is a program that has learned to describe pictures. Its early layers describe colours "
        "and textures, and its last describes whole things."
    )
    if "edges" in record["features"]["layers"]:
        meaning += " Edges are the outlines in a picture."
    return f'<h2>What it looks at</h2>{_paragraphs(lines)}<p class="faint">{meaning}</p>'


def render(run: Experiment, record: Record, doubts: pd.DataFrame | None, model: Path, root: Path) -> str:
    """The page for a finished run, which is about to replace any that is in ``model``.

    ``doubts`` has the labels that no review has settled. Photos are named from their folder, ``root``.
    """
    scored = run.held_out_table() if run.predictions else None
    classes = _classes(record, scored)
    title = f"A model of {Path(run.settings.dataset).resolve().name}"
    cards = _quality_card(record) + _needs_card(classes) + _labels_card(doubts)
    changed = _paragraphs(changes(model, record, scored))
    notes = _paragraphs(f"Note: {note}." for note in record["notes"])
    parts = [
        f'<h1>{escape(title)}</h1><div class="summary">{cards}</div>',
        _sureness(record, scored),
        _next_step(
            model, record, can_review=doubts is not None and isinstance(run.plan.drawn[0].source, str)
        ),
        changed and f"<h2>What changed since the last fit</h2>{changed}",
        _how_good(record),
        notes and f"<h2>Notes</h2>{notes}",
        "" if scored is None else _mistakes(run, scored, root),
        _class_table(classes),
        _workings(record),
    ]
    return whole_page(title, "<main>{}</main>".format("\n".join(filter(None, parts))), "report.css")
