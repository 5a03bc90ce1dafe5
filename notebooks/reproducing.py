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
# **One command reruns the paper's Table 1.** We estimate {glue:text}`fewest_hours:.0f` to
# {glue:text}`most_hours:.0f` hours for it on one H200 GPU. A single run of the paper's method takes about
# {glue:text}`run_minutes:.0f` minutes on a CPU core.
#
# ## Rerun the paper
#
# Run these in [the project's folder](../book/index.py#where-to-start), after `make install` and
# `source .venv/bin/activate`. Each uses a GPU if it finds one. Each downloads its images, or you can [fetch
# them yourself](../book/manual/data.md#where-files-live). If you stop a command, the same command goes on
# from where it was. On a CPU, add `--jobs 8` to a sweep to make eight runs at a time.
#
# ```bash
# # One run of one cell: the paper's method at 10 images per class
# papermill notebooks/experiment.ipynb out.ipynb -p dataset cifar100 -p recipe paper \
#   -p loss chps -p gamma 1/K -p hierarchy full -p shots 10 -p seed 0
#
# # Table 1, on CIFAR-100. The sweep trains, and the report draws the table
# hproto sweep book/results/table1-paper/grid.yml --out table1
# hproto report table1
#
# # Table 2, on CUB-200-2011
# hproto sweep book/results/table2-paper/grid.yml --out table2
# hproto report table2
# ```

# %% tags=["hide-input"]
import pandas as pd
import torch
from IPython.display import Markdown
from torch.utils.flop_counter import FlopCounterMode

from hproto.networks import Classifier
from hproto.recipes import paper_recipe
from hproto.reporting.estimates import cell_mean, estimate
from hproto.reporting.markup import Cell, Table
from hproto.result_tables import interval_text
from hproto.settings import Settings
from hproto.studies import PROPOSAL, RESULTS, ROWS, label, load_studies, quote
from hproto.studies.plots import training_minutes
from hproto.studies.repeating import repeat_command
from hproto.summaries import paper_results

studies = load_studies()
runs = pd.DataFrame(run | {"study": name} for name, study in studies.items() for run in study.rows)
faithful = studies["table1-paper"]


def images_to_train(planned, classes, side):
    return sum(classes * run.shots * paper_recipe(run.loss, side).epochs for run in planned)


def operations_an_image(side):
    model = Classifier(paper_recipe("ce", side), 100).eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, side, side))
    return counter.get_total_flops()


def duration(seconds):
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{float(f'{seconds / 3600:.2g}'):,.0f} hours"


# %% tags=["remove-input"]
speeds = pd.read_csv(RESULTS / "table1-paper" / "speeds.csv").groupby("way")["images_per_second"]
slowest = speeds.min()
one_run = [Settings.parse(PROPOSAL | {"shots": 10})]
on_a_core = images_to_train(one_run, 100, 32) / (60 * training_minutes()["paper"])
jobs = {
    "One run": (one_run, 100, 32, slowest["replayed"]),
    "Table 1": (faithful.planned, 100, 32, slowest["whole runs"]),
    "Table 2": (studies["table2-paper"].planned, 200, 224, slowest["whole runs at 224 px"]),
}
lines = []
for name, (planned, classes, side, on_a_card) in jobs.items():
    images = images_to_train(planned, classes, side)
    core_seconds = images / on_a_core * operations_an_image(side) / operations_an_image(32)
    millions = f"{images / 1e6:.3g}"
    lines.append([name, str(len(planned)), millions, duration(images / on_a_card), duration(core_seconds)])
table1_hours = images_to_train(faithful.planned, 100, 32) / speeds.get_group("whole runs") / 3600
quote(fewest_hours=table1_hours.min(), most_hours=table1_hours.max())
quote(run_minutes=training_minutes()["paper"])
Table(
    "Estimated time to train",
    ["", "Runs", "Images (millions)", "On one GPU", "On one CPU core"],
    [lines],
    "Each time is the images over a measured speed. The GPU is an H200. The CPU has bfloat16, and its time "
    "for Table 2 is scaled up by the network's arithmetic.",
)

# %% tags=["remove-cell"]
(first,) = faithful.runs(PROPOSAL | {"shots": 10, "seed": 0})
on_cpu = pd.read_csv(RESULTS / "table1-paper" / "cpu_repeats.csv", index_col="run_id")["accuracy"]
apart = (on_cpu - pd.DataFrame(faithful.rows).set_index("run_id")["accuracy"]).dropna()
assert len(apart) == len(on_cpu) and apart.abs().max() < 1 and not studies["table2-paper"].rows
cells = [cell_mean(faithful.at(10).runs(one), "accuracy") for one in ROWS]
quote(first=first["accuracy"], cpu_repeats=len(apart), apart=apart.abs().max())
quote(margin=max(cell.interval[1] - cell.mean for cell in cells))
(on_birds,) = (sizes[10] for one, sizes in paper_results("cub200").items() if one.label == label(PROPOSAL))
quote(table2=on_birds.mean, table2_spread=on_birds.deviation)

# %% [markdown]
# Most runs of Table 1 take longer than the single run, since they have more images or more epochs. The
# time for Table 1 comes from the slower of [two sweeps that we
# timed](../book/manual/performance.md#speed-on-an-h200), and the faster gives {glue:text}`fewest_hours:.0f`
# hours. That for Table 2 comes from [a trial script](#the-runs-on-a-gpu).
#
# A CPU without bfloat16 was [several times slower](../book/manual/performance.md#training). We have timed no
# smaller card than the H200.
#
# **What to expect**
#
# - **One run:** {glue:text}`first:.1f`%, give or take a point. We trained {glue:text}`cpu_repeats` runs on
#   both a GPU and a CPU, and their accuracies differ by up to {glue:text}`apart:.2f`.
# - **Table 1:** [our column at 10 per class](results.py#table-1-ours-against-the-papers), give or take
#   {glue:text}`margin:.1f` points for a mean of five seeds. That is the column's widest 95% interval. For the
#   other columns we have too few seeds to give a tolerance.
# - **Table 2:** we have not run it. The paper reports {glue:text}`table2:.1f`% for its method at 10 per
#   class, with a standard deviation of {glue:text}`table2_spread:.1f` points.
#
# ## Rerun any study
#
# A study is a folder under `book/results/`, with a `grid.yml` and the `results.csv` that it has produced so
# far. `hproto sweep` runs its grid afresh, as above, and `hproto report`
# [renders it](../book/manual/reports.md). [The stored runs](../book/stored_runs.md) has each grid and table.
# `make install` takes the version of every package from `requirements.lock`, with which this book is built.

# %% tags=["remove-input"]
runs["core_hours"] = (runs["seconds"] * runs["threads"] / 3600).where(runs["device"] == "cpu")
hours = runs.groupby("study")["core_hours"].sum(min_count=1).dropna()
lines = [
    [
        Cell(name, aside=study.purpose, section=f"book/stored_runs#{name}"),
        f"{study.done} of {len(study.planned)}",
        f"{hours[name]:.1f}" if name in hours else "on a GPU" if study.rows else "not run",
    ]
    for name, study in studies.items()
]
on_gpu, runs = runs.query("device == 'cuda'"), runs.query("device != 'cuda'")
assert set(runs["device"]) == {"cpu"} and runs["seconds"].notna().all()
Table(
    "The studies",
    ["Study", "Runs done", "Core-hours"],
    [lines],
    "A run that two studies share counts in both.",
)

# %% [markdown]
# Add `--jobs 2` to share the machine between two runs, or `--dry-run` to list what is left. With the study's
# own folder as `--out`, the sweep runs only what our table still lacks. `make book` then computes the
# chapters again. Their cells assert what the text concludes, so if new rows overturn an assertion, the build
# stops beside the sentence to rewrite.
#
# ## The runs on a GPU
#
# **The {glue:text}`on_gpu` runs of `table1-paper` and `cub2010` were trained on NVIDIA H200s.** All are in
# bfloat16, with deterministic cuDNN and torch {glue:text}`gpu_torch`. No finished run was left out.
#
# | Runs | Trained by | Their `seconds` |
# |---|---|---|
# | {glue:text}`swept` | `hproto sweep`, with the notebook | Each run's share of the card |
# | {glue:text}`by_trial` | A trial script around `hproto.Experiment`, with no notebook | Empty |
#
# The trial also replayed each step as a CUDA graph, for several runs side by side. We repeated two of its
# runs with `hproto sweep`, and got the same weights, bit for bit.
#
# Three more tables stand beside those of `table1-paper`:
#
# | File | What it has |
# |---|---|
# | `speeds.csv` | The GPU's timings. *Whole runs* include set-up and evaluation |
# | `curves.csv` | Each epoch's training loss and accuracy, from the records of two runs |
# | `cpu_repeats.csv` | The runs that the notebook also trained on a CPU |

# %% tags=["remove-cell"]
assert set(on_gpu["study"]) == {"table1-paper", "cub2010"} and not set(on_gpu["study"]) & set(runs["study"])
assert set(on_gpu["hardware"]) == {"NVIDIA H200"} and set(on_gpu["precision"]) == {"bfloat16"}
(gpu_torch,) = set(on_gpu["torch"])
swept = on_gpu["seconds"].notna()
assert swept.equals(~on_gpu["hproto"].str.startswith("0.3."))
quote(on_gpu=len(on_gpu), gpu_torch=gpu_torch, swept=int(swept.sum()), by_trial=int((~swept).sum()))

# %% [markdown]
# ## Which other rows bypassed the notebook
#
# papermill ran the experiment notebook for every row of `table1`, `ablations`, `cub50`,
# `pretrained`, `probe`, `controls`, `plankton`, `mixed` and `mixed-tuning`.
# In `long`, it ran those with uniform prototypes, `frame`
# or HXE, and the {glue:text}`borrowed` that are copied from `table1`. **The other rows of `long`, and those
# of `record`, `baselines` and `weakening`, did not go through it.** They came from `hproto.Experiment`, whose
# steps the notebook calls. Count `tuning`, `backbones` and `fine-tuning` with them, since we cannot show
# their route. In `record`, each `strong` row was scored from the first network of that seed's ensemble, which
# is the same training.
#
# The tables beside `results.csv`, such as the tuning's trials and the probe's estimates, come from
# separate scripts, so their figures lead to no stored run. Only the newest rows have the column `hproto`,
# which names the version and commit that made them.

# %% tags=["remove-cell"]
holders = runs.groupby(["run_id", "seconds"])["study"].agg(set)
quote(borrowed=sum(names == {"table1", "long"} for names in holders))

# %% [markdown]
# ## The images
#
# CIFAR-100 {cite:p}`krizhevsky2009` and CUB-200-2011 {cite:p}`wah2011` are downloaded on first use, unless
# the folder `$HPROTO_DATA` has them. This command makes each of the other folders there, from its public
# source:
#
# ```bash
# python -m tools.image_folders NAME SOURCE
# ```
#
# | Name | Source | What it has |
# |---|---|---|
# | `cub50` | `CUB_200_2011` | The first 50 species in the official split, with a shorter side of 128 pixels |
# | `cub2010` | `images`, of [this copy][birds] at 147ec5d | 200 species, with 15 training photos of each |
# | `grocery` | `dataset`, of the [Grocery Store Dataset][groceries] at fc80ba9 | Its three splits |
# | `grocery-val` | The same | The same without `test/` |
# | `plankton` | `train`, of PlanktonSet 1.0 | 109 classes, with 10 test images and up to 20 more of each |
# | `signs` | `GTSRB` | 43 traffic signs, with one frame of each track |
# | `sign-tracks` | The same | Six frames of each track |
#
# [birds]: https://github.com/Tejash241/DayInTheLife
# [groceries]: https://github.com/marcusklasson/GroceryStoreDataset
#
# `cub2010` has the 6,033 photos of CUB-200-2010 {cite:p}`welinder2010`, cropped to the bird. The split is our
# own: a species' first 15 files, by the SHA-256 of their names, are for training, and the rest for testing.
#
# The groceries are from {cite:t}`klasson2019`, the plankton from {cite:t}`cowen2015`, and the signs from
# {cite:t}`stallkamp2011`. The plankton's tree follows the providers' diagram. The wording of its groups'
# names, and the signs' groups, are model-labelled.
#
# A folder is known by its images' content. With the locked version of Pillow, `cub50` comes out as ours did,
# byte for byte. Images that differ give other draws, and their runs count as new ones.
#
# ## The runs on a CPU
#
# All the other runs were on an AMD EPYC or an Intel Xeon. Each had one thread, except that seed 4 of
# `mixed-ensemble` had two. The times are for training alone, as each run recorded them. Other work shared the
# machine, so use them to plan, and see [Performance](../book/manual/performance.md) for a benchmark.

# %% tags=["remove-input"]
assert runs["hardware"].str.contains("AMD EPYC|Intel Xeon").all()
on_two_threads = runs.eval("recipe == 'mixed-ensemble' and seed == 4")
assert runs["threads"].eq(1 + on_two_threads).all()
scratch = runs.query("study in ['table1', 'cub50']")
minutes = scratch.pivot_table("core_hours", ["study", "shots"], "precision", "median") * 60
lines = [
    [f"{name}, {shots} per class", *("–" if pd.isna(value) else f"{value:.1f}" for value in times)]
    for (name, shots), times in minutes.iterrows()
]
Table("Core-minutes for the median run", ["Study", *minutes.columns], [lines], "A dash: no such run.")

# %% [markdown]
# By default, a processor with bfloat16 trains in it, and any other in float32. We had both kinds. Some
# runs [emulated bfloat16](../book/manual/performance.md#bfloat16-on-a-cpu-without-it), to match the rest of
# their study. They are seed 4 of `mixed-ensemble`, and in `long` the rows of uniform prototypes, `frame` and
# HXE.
#
# A shift that is common to all rows cancels in a paired difference, unless the two runs of a pair differ in
# precision. That happens within `table1`, and where a table's note says so.

# %% tags=["remove-cell"]
precisions = runs.query("frozen != True").groupby(["study", "shots", "seed"])["precision"].nunique()
assert list(precisions[precisions > 1].index) == [("table1", 30, 1), ("table1", 30, 2)]

emulated = runs["hardware"].str.contains("emulated")
in_long = runs.eval("study == 'long' and (loss == 'hxe' or hierarchy in ['uniform', 'frame'])")
assert emulated.equals(in_long | on_two_threads)

twice = runs.pivot_table("accuracy", "run_id", "precision").dropna()
shift = estimate(twice["bfloat16"] - twice["float32"])
assert shift.clear_sign == 0

# %% tags=["remove-cell"]
lower = runs.query("precision == 'bfloat16'").assign(row=lambda runs: runs["gamma"].fillna("ce").astype(str))
mixed = lower.query("study == 'table1' and shots == 30 and seed > 0")
assert sorted(mixed["row"]) == ["1/K", "1/K", "ce", "ce"] and set(mixed["hierarchy"].dropna()) == {"full"}
quote(twice=shift.count, shift=shift.mean, shift_interval=interval_text(shift))

# %% [markdown]
# In `table1`, four runs differ in precision from the other runs of their seed and size. They are the paper's
# method and cross-entropy at 30 per class, with seeds 1 and 2, and they are in bfloat16.
#
# We hold {glue:text}`twice` runs that were trained once in each precision. They show no clear shift:
# bfloat16 minus float32 averages {glue:text}`shift:+.2f` points [{glue:text}`shift_interval`].
#
# ## Checking one row
#
# A row holds all its settings, so the [experiment notebook](experiment.py) can run it again. The seed fixes
# the draw, the prototypes, the network and the augmentation. Another processor, precision, number of threads
# or version of PyTorch rounds differently, and training magnifies that.
#
# A row's `hardware` is only the name that its processor reports, and "AMD EPYC" covers several generations.
# So a match there does not promise the same figure. `baselines` and `controls` hold two runs that were each
# trained on two machines of that name, in float32, and their accuracies differ by up to
# {glue:text}`repeat_gap:.2f` points.

# %% tags=["remove-cell"]
conditions = ["run_id", "hardware", "precision", "threads", "torch"]
repeats = runs.drop_duplicates(["run_id", "seconds"])
repeats = repeats[repeats.duplicated(conditions, keep=False)]
assert list(repeats.groupby("run_id")["study"].agg(set)) == 2 * [{"baselines", "controls"}]
assert set(repeats["hardware"]) == {"AMD EPYC"} and set(repeats["precision"]) == {"float32"}
quote(repeat_gap=repeats.groupby("run_id")["accuracy"].diff().abs().max())

# %% tags=["remove-input"]
(run,) = studies["table1"].runs(PROPOSAL | {"shots": 10, "seed": 4})
quote(accuracy=run["accuracy"], torch=run["torch"])
command = (
    repeat_command(run).replace(" -p loss", " \\\n  -p loss").replace(" -p precision", " \\\n  -p precision")
)
Markdown(f"```bash\n{command}\n```")

# %% tags=["remove-cell"]
on_cub = Settings.parse({"hierarchy": "weak", "recipe": "paper", "dataset": "cub200"})
quote(
    dim=on_cub.dim, weakening=Settings.parse({"hierarchy": "weak"}).weakening, weakening_cub=on_cub.weakening
)

# %% [markdown]
# That run recorded an accuracy of {glue:text}`accuracy:.2f`%, with torch {glue:text}`torch`. A figure in a
# table leads to such a command for each of its runs.
#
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
# - **The optimisers and schedules** are in [the manual](../book/manual/recipes.md#paper), beside those of
#   `quick`, which is no reading of the paper at all.
#
# ### The trees
#
# The CIFAR-100 tree is that of {cite:t}`landrieu2021`, and the CUB tree that of {cite:t}`chang2021`. The
# latter files one gull among the kingfishers. We keep the error, so that our costs equal the first author's;
# the taxonomy `cub200-corrected` mends it.
