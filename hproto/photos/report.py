"""The report of ``hproto fit``: one HTML file, with no script and no other file."""

from html import escape
from pathlib import Path

import pandas as pd

from hproto.experiment.records import Record
from hproto.experiment.steps import Experiment
from hproto.reporting import mistakes
from hproto.reporting.findings import UNSEEN, chosen_features, findings

PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>
body {{ font: 1rem/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem;
  color: #222; background: white; overflow-wrap: anywhere; }}
h2 {{ margin-top: 2.2rem; }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""


def render(run: Experiment, record: Record, doubts: pd.DataFrame | None, model: Path) -> str:
    """The page for a finished run, which is about to be moved to ``model``."""
    notes = (f"Note: {note}." for note in record["notes"])
    parts = [
        f"<p>{escape(line)}</p>" for line in (*findings(record), UNSEEN, *chosen_features(record), *notes)
    ]
    if run.predictions:
        table = run.held_out_table()
        parts += [
            "<h2>The worst mistakes</h2>",
            mistakes.worst(run.scored, run.plan.recipe.view, table)._repr_html_(),
        ]
        parts += ["<h2>The hardest classes</h2>", mistakes.class_accuracies(run.plan, table)._repr_html_()]
        if table["distance"].any():
            parts.append(mistakes.confused_pairs(table)._repr_html_())
    title = f"A model of {Path(run.settings.dataset).resolve().name}"
    return PAGE.format(title=escape(title), body="\n".join(parts))
