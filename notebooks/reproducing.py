# ---
# jupyter:
#   jupytext:
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Reproducing
#
# Every accuracy and cost of ours in the last three chapters comes from a stored table, and every row there
# from one run's own record. This chapter says how to make those rows again, what they cost, and where we had
# to decide what the paper meant.

# %% tags=["parameters", "remove-cell"]
results = None  # a folder of studies; by default the book's own, book/results

# %% tags=["remove-input"]
import math
import shlex
from collections import defaultdict
from statistics import median

from IPython.display import Markdown, display
from myst_nb import glue

from hproto.estimates import estimate
from hproto.markup import Cell, Table
from hproto.recipes import paper_recipe, quick_recipe
from hproto.result_tables import interval_text, signed
from hproto.settings import Settings
from hproto.studies import counted, listed, load_studies, progress_table

studies = load_studies(results)
glue("dim", Settings().dim, display=False)
glue("weakening", Settings.parse({"hierarchy": "weak"}).weakening, display=False)
on_birds = Settings.parse({"hierarchy": "weak", "recipe": "paper", "dataset": "cub200"})
glue("weakening_cub", on_birds.weakening, display=False)
progress_table(studies.values())

# %% [markdown]
# ## The commands
#
# A study is a folder under `book/results/`, with a `grid.yml` and the `results.csv` that it has produced so
# far. From the root of a checkout, each of these commands runs what its table still lacks. It goes seed by
# seed, and you can stop it and start it again.

# %% tags=["remove-input"]
commands = [f"hproto sweep book/results/{name}/grid.yml --out book/results/{name}" for name in studies]
Markdown("\n".join(["```bash", *commands, "```"]))

# %% [markdown]
# Add `--jobs 2` to share the machine between two runs, or `--dry-run` to list what is left. Afterwards,
# `make book` computes these chapters again, verdicts included. To start afresh and leave our rows alone, give
# another `--out`; [`hproto report`](../book/manual/reports.md) renders that folder.
#
# CIFAR-100 {cite:p}`krizhevsky2009` and CUB-200-2011 {cite:p}`wah2011` are downloaded on first use, unless
# the folder `$HPROTO_DATA` has them. You make `cub50` there yourself: the first 50 species of CUB, in the
# official split, as `cub50/train/<class>/` and `cub50/test/<class>/`. In our copy, the shorter side of each
# photo was reduced to 128 pixels. The folder `grocery` is the `dataset` folder of the
# [Grocery Store Dataset](https://github.com/marcusklasson/GroceryStoreDataset) {cite:p}`klasson2019`, at
# commit fc80ba9, and `grocery-val` is a copy of it without `test/`.
#
# A folder is known by its images' content. So your own `cub50` will give other draws than ours, and its runs
# will count as new ones: give them another `--out`.
#
# ## Hardware and cost
#
# These are wall times for training alone, as each run recorded them. Other work shared the machine, so use
# them to plan, and not as a benchmark.


# %% tags=["remove-input"]
def duration(seconds):
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def machine(run):
    threads = counted(int(run["threads"]), "thread") if run.get("threads", 0) >= 1 else None
    torch = run.get("torch") and f"torch {run['torch']}"
    return (
        ", ".join(filter(None, [run.get("hardware"), threads, run.get("precision"), torch])) or "not recorded"
    )


def start(run):
    return "" if run["backbone"] is None else f"{'frozen' if run['frozen'] else 'fine-tuned'} backbone"


machines, groups = {}, []
for study in studies.values():
    times = defaultdict(list)
    for run in study.rows:
        if math.isfinite(run.get("seconds", math.nan)):
            number = machines.setdefault(machine(run), len(machines) + 1)
            times[run["shots"], start(run), number].append(run["seconds"])
    if times:
        groups.append(
            [
                [Cell(study.name, aside=how), str(at), str(number), str(len(seconds))]
                + [duration(median(seconds)), duration(sum(seconds))]
                for (at, how, number), seconds in sorted(
                    times.items(), key=lambda item: (str(item[0][0]).zfill(9), *item[0][1:])
                )
            ]
        )
        every = [second for seconds in times.values() for second in seconds]
        groups[-1].append(
            [Cell(f"{study.name}, in all", bold=True), "", "", str(len(every)), "", duration(sum(every))]
        )
if groups:
    header = ["Study", "Images per class", "Machine", "Runs", "Median run", "In all"]
    note = " ".join(f"Machine {number}: {name}." for name, number in machines.items())
    note += " A run that two studies share counts in both."
    display(Table("Training time of the stored runs", header, groups, note))
if untimed := [f"`{study.name}`" for study in studies.values() if not study.rows]:
    display(Markdown(f"With no stored run, these have no measured cost: {', '.join(untimed)}."))

# %% [markdown]
# Our tables pool the runs of all machines. A processor with bfloat16 trains in it, and any other in float32;
# the loss is float32 in both. A shift in accuracy common to all rows would cancel in a paired difference,
# unless the two runs of the pair differ in precision.

# %% tags=["remove-input"]
mixtures = []
for study in studies.values():
    draws = sorted(study.precisions.items(), key=str)
    if mixed := [f"seed {seed} at {at} per class" for (seed, at), kinds in draws if len(kinds) > 1]:
        mixtures.append(f"In `{study.name}`, some pairs do, for {listed(mixed)}.")
display(Markdown(" ".join(mixtures) or "No stored study has such a pair."))

trained = {"bfloat16": {}, "float32": {}}
for run in (run for study in studies.values() for run in study.rows):
    trained.get(run.get("precision"), {})[run["run_id"]] = run["accuracy"]
lower, higher = trained.values()
if shifts := [lower[name] - higher[name] for name in lower if name in higher]:
    found = estimate(shifts)
    interval = f" (95% interval {interval_text(found)})" if found.interval else ""
    twice = (
        f"Our studies hold {counted(found.count, 'run')} trained once in each precision. There bfloat16 "
        f"minus float32 averages {signed(found.mean)} points{interval}, and the largest gap is "
        f"{max(map(abs, shifts)):.2f}. So the same settings can show different figures in two studies."
    )
else:
    twice = "We have not measured whether the precision shifts accuracy."
Markdown(twice)

# %% [markdown]
# ## Checking one row
#
# A row holds all its settings, so the [experiment notebook](experiment.py) can run it again. The seed fixes
# the draw, the prototypes, the network and the augmentation, and on the machine that made a row we got the
# same accuracy again. Another processor, precision, number of threads or version of PyTorch rounds
# differently, and training magnifies that. Then expect a figure as close as another seed's, and not the same
# one.

# %% tags=["remove-input"]
if stored := studies["table1"].rows:
    run = min(
        stored, key=lambda run: (run["shots"], run["seed"], run["loss"] != "chps", run["gamma"] != "1/K")
    )
    names = ("dataset", "recipe", "loss", "gamma", "hierarchy", "shots", "seed", "precision")
    given = {name: run[name] for name in names if run.get(name) is not None}
    given |= {"threads": int(run["threads"])} if run.get("threads", 0) >= 1 else {}
    options = [f"-p {name} {shlex.quote(str(value))}" for name, value in given.items()]
    lines = [" ".join(options[at : at + 3]) for at in range(0, len(options), 3)]
    command = " \\\n  ".join(["papermill notebooks/experiment.ipynb out.ipynb", *lines])
    example = f"This one recorded an accuracy of {run['accuracy']:.2f}% ({machine(run)})."
    example += f"\n\n```bash\n{command}\n```"
else:
    example = "*An example appears here once `table1` has a row.*"
Markdown(example)

# %% [markdown]
# ## Where we had to interpret the paper
#
# {cite:t}`fonio2023` is a short paper, and we found no code for it. It gives the losses, the sizes of the
# draws, a ResNet-18 {cite:p}`he2016` with {glue:text}`dim` outputs, the batch size and the rates of the weak
# stage. **The choices below are not in the paper.** They come from the works that the paper builds on,
# from its first author's later code, or from our own choice. If the `paper` recipe misses the paper's
# figures, look here first.
#
# ### Prototypes
#
# - **The distance in Eq. 2** is one minus the cosine. The code of {cite:t}`landrieu2021` defaults to the
#   Euclidean distance, which packs siblings closer still. Set `distance` to compare.
# - **Full prototypes** take 1,000 steps of Adam at a rate of 0.01, which is enough to converge.
# - **Spreading** uses SGD with momentum 0.9, and uniform prototypes take 1,000 such steps at 0.1. That stops
#   a little short of the best possible separation {cite:p}`lindstrom2024`.
# - **The weak stage ends** when Eq. 1 has covered {glue:text}`weakening` of the way from full's value to
#   uniform's, or {glue:text}`weakening_cub` for the `paper` recipe on CUB. On a small tree, a fixed number of
#   steps would make weak the same as uniform. Set `weakening` to compare.
# - **The rates for any tree** are CIFAR-100's, times $K/100$, because the gradient of Eq. 1 shrinks as
#   classes are added. So the weak stage on CUB runs at 0.01, where the paper has 0.05. Its stopping point
#   above is about where 1,000 steps at the paper's rate end.
#
# ### Losses and measures
#
# - **The temperature** is our addition. It divides the scores before pruning. It is 1, which gives exactly
#   Eq. 3, unless a row names another value.
# - **HPS and HBL** follow the code of {cite:t}`mettes2019` and {cite:t}`ghadimi2021`. So the `paper` recipe
#   sums HPS over the batch, and HBL's penalty grows with the dimension.
# - **The figure after ±** is the sample standard deviation over seeds. The paper's may be another statistic.
# - **A repeat** is a seed, which sets the draw, the prototypes and the network together.
# - **Hierarchical cost and mistake severity** are our additions. Both count edges between the predicted and
#   the true class, the first over all images and the second over the wrong ones. {cite:t}`bertinetto2020`
#   count half as much, the height of the common ancestor.
#
# ### Training under the `paper` recipe
#
# - **The network** for CIFAR-100 opens with a 3 × 3 convolution, with no stride or pooling, and starts from
#   PyTorch's default initialisation. For CUB it opens as the standard ResNet does.
# - **The input** has normalised colours, and is shifted and mirrored at random. CIFAR-100 is also rotated a
#   little, and CUB's photos are squeezed to a square.
# - **HPS and HBL** keep their own optimisers and schedules, but share the network and the batch size of the
#   other rows. The paper ran them in their original setting, which may include those too.
# - **The last epoch** is the one reported, so the test images choose nothing.
# - **The optimisers and schedules** are in this table.


# %% tags=["remove-input"]
def recipe_line(name, recipe):
    optimiser = {"sgd": "SGD", "adam": "Adam", "adamw": "AdamW", "muon": "AdamW"}[recipe.optimizer]
    optimiser += f" at {recipe.learning_rate:g}, weight decay {recipe.weight_decay:g}"
    if recipe.optimizer == "muon":
        optimiser = f"Muon at {recipe.muon_learning_rate:g} for convolutions; {optimiser}"
    drops = ", ".join(str(round(at * recipe.epochs)) for at in recipe.milestones)
    schedule = f"× {recipe.milestone_factor:g} at {drops}" if drops else "warm-up, then linear decay"
    return [name, optimiser, f"{recipe.epochs:,}", schedule]


named = {"chps": "cHPS and CE", "hps": "HPS", "hbl": "HBL"}
Table(
    "The recipes on CIFAR-100, as the code has them",
    ["Recipe", "Optimiser", "Epochs", "Schedule"],
    [
        [recipe_line(f"paper: {name}", paper_recipe(loss, 32)) for loss, name in named.items()],
        [recipe_line("quick", quick_recipe("chps", 32))],
    ],
)

# %% [markdown]
# One run of `table1-paper` cuts HBL's schedule short, and its row says so by naming the epochs. That row is
# not like for like, and no verdict uses it.
#
# The `quick` recipe is no reading of the paper at all. Its augmentation is the AutoAugment policy that
# {cite:t}`cubuk2019` searched on CIFAR-10, so it carries some knowledge from outside the few drawn images. It
# trains all losses alike, except that cross-entropy has label smoothing, and that the outputs are scaled down
# for HBL and for cross-entropy. It averages the scores of each test image and its mirror image, which the
# `paper` recipe does not. It was [tuned](../book/manual/parameters.md#quick) on labelled images from outside
# the draw, never on the test images, and mostly with the pruned loss.
#
# ### The trees
#
# The CIFAR-100 tree is that of {cite:t}`landrieu2021`, and the CUB tree that of {cite:t}`chang2021`. The
# latter files one gull among the kingfishers. We keep the error, so that our costs equal the first author's;
# the taxonomy `cub200-corrected` mends it.
