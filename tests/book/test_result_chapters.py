"""The result chapters, run on made-up studies whose right verdicts are known."""

import shutil
from functools import cache
from types import SimpleNamespace

import IPython.display
import jupytext
import matplotlib.pyplot as plt
import myst_nb
import pytest
from made_up_results import invented, row, stored
from scipy.stats import ttest_1samp

import hproto
from hproto import studies
from hproto._support.bundled import notebook_source
from hproto.settings import Settings
from hproto.studies import CROSS_ENTROPY, PROPOSAL, Study, joint_verdict, load_studies
from hproto.sweep.grid import read_grid

CHAPTERS = ("results", "claims", "open_question", "reproducing")
placed = cache(lambda hierarchy: hproto.prototypes.learn_prototypes(CIFAR_COST, hierarchy))
CIFAR_COST = hproto.Taxonomy.load("cifar100").cost_matrix()


def level(settings):
    """A world where weak beats full beats uniform, pruning or a temperature mends full, and CE wins."""
    if settings.recipe == "paper":
        choice = {"loss": settings.loss, "gamma": settings.gamma, "hierarchy": settings.hierarchy}
        return studies.printed(settings.dataset, choice)[settings.shots] + 2
    unaimed = (settings.gamma, settings.temperature, settings.hierarchy) == (0, 1, "full")
    by_prototypes = {"full": 0, "weak": 1, "uniform": -5, None: 3}[settings.hierarchy]
    return 10 + settings.shots + by_prototypes - 3 * unaimed - 4 * bool(settings.shuffle_tree)


# A study that plans only some rows, and HBL only on a shortened schedule.
NINE_CELLS = """# Nine cells of the paper's Table 1.
- &cell
  dataset: cifar100
  recipe: paper
  loss: [chps, ce]
  gamma: [1/K, 0]
  hierarchy: [full, weak, uniform]
- {<<: *cell, loss: hps, hierarchy: weak}
- {<<: *cell, loss: hbl, hierarchy: weak, epochs: 200}
"""


def made_up(folder, keep):
    for name in ("table1", "table1-paper", "table2-paper", "cub50", "ablations"):
        (folder / name).mkdir()
        file = shutil.copy(studies.RESULTS / name / "grid.yml", folder / name / "grid.yml")
        if name == "table1-paper":
            file.write_text(NINE_CELLS)
        grid = read_grid(file)
        stored(folder / name, [invented(run, level(run), noise=0.01) for run in grid if keep(name, run)])
    return folder


@pytest.fixture
def chapter(monkeypatch):
    """Runs a chapter's cells on a folder of studies, and returns its variables, glue and output."""

    def run(name, folder):
        shown, glued, variables = [], {}, {}
        monkeypatch.setattr(IPython.display, "display", lambda *outputs: shown.extend(outputs))
        monkeypatch.setattr(myst_nb, "glue", lambda key, value, display: glued.update({key: value}))
        monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
        monkeypatch.setattr(hproto, "learn_prototypes", lambda cost, hierarchy: placed(hierarchy))
        with plt.rc_context():
            for cell in jupytext.read(notebook_source(name)).cells:
                if cell.cell_type == "code":
                    exec(cell.source, variables)
                    variables["results"] = folder
        text = " ".join(getattr(output, "data", None) or output._repr_html_() for output in shown)
        return SimpleNamespace(**variables, glued=glued, shown=text)

    return run


def test_with_no_run_nothing_is_claimed(tmp_path, chapter):
    made_up(tmp_path, lambda name, run: False)
    results, claims, question, reproducing = (chapter(name, tmp_path) for name in CHAPTERS)
    assert "17.13%. We have no run" in results.glued["headline"]
    assert results.reproduction.startswith("**Not yet measured.**") and "not rerun" in results.shown
    assert set(claims.verdicts.values()) == set(question.findings.values()) == {"not yet measured"}
    assert all("Untested" in advice for advice in question.advised.values())
    assert not reproducing.groups

    tallies = ["40 of 40", "27 of 40", "20 of 20", "8 of 10", "24 of 30", "9 of 10", "10 of 10"]
    assert [claims.papers_tally(claim) for claim in claims.CLAIMS] == tallies
    # On its prototype, HBL's best radius is 1/φ, with φ = 0.1 × 64.
    assert question.glued["radius"] == pytest.approx(1 / 6.4, abs=1e-3)


def test_an_unfinished_study_decides_only_what_it_measured(tmp_path, chapter):
    def keep(name, run):
        repeated = run.loss == "ce" or (run.gamma, run.hierarchy) == ("1/K", "full")
        return name == "table1" and run.shots == 10 and run.seed < (3 if repeated else 1)

    made_up(tmp_path, keep)
    results, claims, question, reproducing = (chapter(name, tmp_path) for name in CHAPTERS)
    assert results.studies["table1"].progress == "17 of 325 runs"
    assert f"{results.quick.mean(CROSS_ENTROPY, 10).mean:.2f}%" in results.glued["headline"]
    assert "plain cross-entropy (1 run" in results.glued["headline"]
    assert results.leads == {10: pytest.approx(23 - 17.13, abs=0.05)}
    ours = [claims.verdicts[claim, "table1"] for claim in claims.CLAIMS]
    assert ours == ["undecided"] * 5 + ["fails", "undecided"]
    assert "Cross-entropy clearly wins** against *cHPS 1/K, full*." in claims.against_cross_entropy(
        results.studies["table1"], "accuracy", 1
    )
    assert "remains a hypothesis" in question.answer
    assert question.advised["Loss", "accuracy"].startswith("use **CE**")
    assert "Unsure" in question.advised["Prototypes", "accuracy"]
    assert "Untested" in question.advised["Temperature", "accuracy"]
    assert "Made-up CPU, 1 thread" in reproducing.shown and "17 min" in reproducing.shown


def test_the_row_that_a_sweep_runs_first_does_not_take_the_headline(tmp_path, chapter):
    def keep(name, run):
        first = (run.gamma, run.hierarchy, run.shots) == ("1/K", "full", 10)
        return name in ("table1", "cub50") and run.seed < (4 if first else 3)

    results = chapter("results", made_up(tmp_path, keep))
    assert "plain cross-entropy (mean of 3 runs" in results.glued["headline"]
    assert "(4)" not in results.shown
    assert "At 30 per class, *CE* ranks 1 of 13 on birds, and 1 on CIFAR-100." in results.shown


def test_finished_studies_give_the_verdicts_of_their_world(tmp_path, chapter):
    made_up(tmp_path, lambda name, run: name != "table2-paper")
    results, claims, question = (chapter(name, tmp_path) for name in CHAPTERS[:3])
    assert results.reproduction.startswith("**No match.** Over 7 of the 7 rows")
    assert "mean of 5 runs; our best row" in results.glued["headline"]
    ours = {claim.split(".")[0]: claims.verdicts[claim, "table1"] for claim in claims.CLAIMS}
    del ours["4"]  # In this world, pruning changes only noise for weak and uniform.
    assert ours == dict.fromkeys(["1a", "1b", "2"], "holds") | dict.fromkeys("356", "fails")
    # HBL's shortened run is not like for like.
    assert claims.measured["1a. Weak beats uniform", "table1-paper"][3] is None
    assert claims.verdict_cell("3. HBL prefers full to weak", claims.studies["table1-paper"]) == (
        "not in this study"
    )
    assert "Not yet measured" not in claims.shown and "Not in this study: 2 more" in claims.shown
    assert "A dash: not measured" in claims.shown and "A dash: not yet" not in claims.shown
    # The paper's own difference at 10 per class, 16.84 − 16.46, and not its mean over five sizes.
    pair = (PROPOSAL, studies.chps("1/K", "weak"))
    assert claims.our_cell(claims.studies["table1-paper"], pair).aside == "undecided; paper +0.38"
    assert "Failing: “HBL prefers full to weak”" in claims.glued["verdicts"]
    assert "the pruned loss tops 0 of 5 columns" in claims.shown
    assert question.findings[question.PRUNING_SHIFTS] == "holds"
    assert question.with_more[30, "accuracy"].startswith("use **CE**")
    assert question.tests["A temperature does the same job"] == "holds"
    assert question.tests["The tree's meaning helps the pruned loss"] == "holds"
    assert question.advised["Prototypes", "hierarchical_cost"].startswith("use **cHPS 1/K, weak")


@pytest.mark.parametrize("name", ["results", "claims"])
@pytest.mark.parametrize("losses", [("chps",), ("chps", "hps", "hbl", "ce")])
def test_a_dash_is_explained_only_where_there_is_one(tmp_path, chapter, name, losses):
    made_up(tmp_path, lambda study, run: study == "table1" and run.seed == 0 and run.loss in losses)
    assert ("A dash:" in chapter(name, tmp_path).shown) == ("hbl" not in losses)


def test_the_pattern_is_measured_at_every_size(tmp_path, chapter):
    made_up(tmp_path, lambda name, run: name == "table1" and run.shots > 10 and run.seed < 3)
    shutil.rmtree(tmp_path / "cub50")  # The chapter needs only the studies on CIFAR-100.
    question = chapter("open_question", tmp_path)
    assert question.findings[question.PRUNING_SHIFTS] == "holds"
    assert set(question.tests.values()) == {"not yet measured"}
    assert "CIFAR-100 runs of cHPS 1/K and HBL:** weak is clearly ahead" in question.shown


def test_the_advice_tells_a_doubtful_threshold_from_a_worse_one_and_a_stalled_one(tmp_path, chapter):
    made_up(tmp_path, lambda name, run: False)
    accuracies = {"1/K": [25, 25, 25], "0.8/K": [23.9, 24, 24.1], 0: [20, 23, 26], "2/K": [1, 1.4, 1]}
    rows = [
        row(
            accuracy,
            4,
            {"train_loss": 0 if gamma == "2/K" else 3},
            dataset="cifar100",
            gamma=gamma,
            seed=seed,
        )
        for gamma, seeds in accuracies.items()
        for seed, accuracy in enumerate(seeds)
    ]
    stored(tmp_path / "ablations", rows)
    question = chapter("open_question", tmp_path)
    assert "*Unsure:* cHPS 0, full may do as well" in question.advised["Threshold", "accuracy"]
    assert "At 2/K, the training loss ended almost at zero, and no run passed 1.4%" in question.shown


def test_draws_whose_runs_differ_in_precision_are_named(tmp_path, chapter):
    made_up(tmp_path, lambda name, run: False)
    trained = {0: ["bfloat16", "bfloat16"], 1: ["bfloat16", "float32"], 2: ["float32", "float32"]}
    rows = [
        row(20, extra={"precision": precision}, dataset="cifar100", loss=loss, seed=seed)
        for seed, precisions in trained.items()
        for loss, precision in zip(("chps", "ce"), precisions, strict=True)
    ]
    stored(tmp_path / "table1", rows)
    mixtures = chapter("reproducing", tmp_path).mixtures
    assert mixtures == ["In `table1`, some pairs do, for seed 1 at 10 per class."]


def test_runs_trained_in_both_precisions_are_compared(tmp_path, chapter):
    made_up(tmp_path, lambda name, run: False)
    for name, precision, accuracies in (
        ("table1", "bfloat16", [20, 24, 90]),
        ("ablations", "float32", [21, 27]),
    ):
        extra = {"precision": precision}
        rows = [
            row(found, None, extra, dataset="cifar100", seed=seed) for seed, found in enumerate(accuracies)
        ]
        stored(tmp_path / name, rows)
    twice = chapter("reproducing", tmp_path).twice
    assert "2 runs" in twice and "averages −2.00 points" in twice and "largest gap is 3.00" in twice


def lead_over_cross_entropy(leads):
    """From the lead of the default row at each (seed, shots)."""
    rows = [row(50, loss="ce", seed=seed, shots=at) for seed, at in leads]
    rows += [row(50 + lead, seed=seed, shots=at) for (seed, at), lead in leads.items()]
    rows += [row(99, backbone="resnet18"), row(99, temperature=0.2), row(99, evaluation="validation")]
    return Study("made-up", "", [Settings.parse({})], rows).difference(PROPOSAL, CROSS_ENTROPY)


def test_a_seed_counts_once_over_the_sizes_that_all_seeds_have():
    found = lead_over_cross_entropy({(0, 10): 1, (0, 30): 3, (1, 10): 3, (1, 30): 5, (0, 20): 40, (2, 10): 9})
    assert (found.overall.mean, found.overall.count, found.shots) == (3, 2, [10, 30])
    assert found.by_shots[10].count == 3


@pytest.mark.parametrize(
    ("by_size", "expected"),
    [
        ({10: [2, 2.1, 2.2]}, "holds"),
        ({10: [-2, -2.1, -2.2]}, "fails"),
        ({10: [1, 2, 3]}, "undecided"),
        ({10: [30]}, "undecided"),
        ({10: [0, 0, 0]}, "undecided"),
        ({10: [-1, -1.1, -1.2], 30: [9, 9, 9]}, "undecided"),
    ],
)
def test_the_verdict_on_one_comparison(by_size, expected):
    leads = {(seed, at): lead for at, values in by_size.items() for seed, lead in enumerate(values)}
    assert lead_over_cross_entropy(leads).verdict == expected


def test_sizes_that_clearly_disagree_are_named():
    leads = {10: [2, 2.1, 2.2], 20: [-1, 0, 1], 30: [-2, -2.1, -2.2]}
    leads = {(seed, at): lead for at, values in leads.items() for seed, lead in enumerate(values)}
    cell = studies.difference_cell(lead_over_cross_entropy(leads), verdicts=True)
    assert cell.aside == "undecided; ahead at 10, behind at 30"
    assert not lead_over_cross_entropy({key: abs(lead) for key, lead in leads.items()}).reversal


def test_a_narrow_win_is_clear_alone_and_only_likely_as_the_best_of_several(tmp_path, chapter):
    advice = chapter("open_question", made_up(tmp_path, lambda name, run: False)).advice
    narrow, loser = (
        lead_over_cross_entropy({(seed, 10): lead for seed, lead in enumerate(leads)})
        for leads in ([0.7, 1, 1.3], [-2, 0, 1])
    )
    assert narrow.chance == pytest.approx(ttest_1samp([0.7, 1, 1.3], 0).pvalue)  # about 0.03
    assert advice({"this": narrow}, 1).startswith("use **this**. *Clear:*")
    assert advice({"this": narrow, "that": loser}, 1).startswith("use **this**. *Likely:* the best of 2")


def test_a_claim_holds_only_if_every_part_is_measured_and_holds():
    assert joint_verdict(["holds", "holds"]) == "holds"
    assert joint_verdict(["holds", "not yet measured"]) == "undecided"
    assert joint_verdict(["holds", "fails", "not yet measured"]) == "fails"


def test_the_books_own_studies_hold_only_planned_runs():
    found = load_studies()
    sizes = {"table1": 325, "ablations": 90, "table1-paper": 66, "cub50": 78, "table2-paper": 325}
    assert {name: len(found[name].planned) for name in sizes} == sizes
    assert all(study.purpose and study.done == len(study.rows) for study in found.values())
