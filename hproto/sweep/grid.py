"""Grids: a YAML mapping whose lists are crossed, or a list of such mappings."""

import math
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import yaml

from hproto import taxonomy
from hproto.images import datasets
from hproto.settings import CUSTOM_LOSS, RUNTIME, Settings

MAX_BYTES = 200_000
MAX_COMBINATIONS = 10_000
PATHS = {"dataset": (datasets.BUILT_IN, Path.is_dir), "taxonomy": (taxonomy.BUILT_IN, Path.is_file)}

Block = dict[str, list[yaml.Node]]


def _fault(node: yaml.Node, cause: str) -> ValueError:
    return ValueError(f"line {node.start_mark.line + 1}: {cause}")


def _items(node: yaml.Node) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


def _value(name: str, node: yaml.Node) -> str | None:
    """A value as it was typed. YAML's own guess would make ``no`` False and the folder ``007`` 7."""
    if not isinstance(node, yaml.ScalarNode):
        raise _fault(node, f"{name} takes one value or a flat list, such as [10, 20]")
    value = None if not node.style and node.value.lower() in ("~", "null", "none") else node.value
    try:
        loss = Settings.parse({name: value}).loss
    except ValueError as error:
        hint = ". A list goes in square brackets" if "," in node.value else ""
        raise _fault(node, f"{error}{hint}") from None
    if loss.startswith(CUSTOM_LOSS):
        raise _fault(node, "a loss of your own cannot run in a sweep; call hproto.run(loss=my_loss)")
    return value


def _block(node: yaml.Node, seen: dict[yaml.Node, Block]) -> Block:
    """A mapping's values by name. One that many others merge is read once, and kept in ``seen``."""
    if node in seen:
        return seen[node]
    if not isinstance(node, yaml.MappingNode):
        raise _fault(node, "a grid is lines such as 'shots: [10, 20]', or a list of groups of such lines")
    merged: Block = {}
    own: Block = {}
    for key, values in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "a parameter's name is expected before the colon")
        name, items = key.value.lower(), _items(values)
        if name == "<<":
            for other in items:
                merged = _block(other, seen) | merged
        elif name in own:
            raise _fault(key, f"{name} is given twice; list its values once, or start a new group with '- '")
        elif name == "out":
            raise _fault(key, "out cannot be set in a grid; runs go under the folder given by --out")
        elif not items:
            raise _fault(key, f"{name} is an empty list, which leaves no runs")
        elif name in RUNTIME and len(items) > 1:
            raise _fault(key, f"{name} does not make a different run, so it takes one value")
        else:
            own[name] = items
            _value(name, items[0])  # A misspelt name is the likelier fault, so it is found before the count.
    seen[node] = merged | own
    return seen[node]


def _located(name: str, given: str, folder: Path) -> str:
    """A relative path starts from the grid's folder if it exists there, and is otherwise left as it is."""
    built_in, exists = PATHS[name]
    beside, here = folder / given, Path(given)
    if given in built_in or not exists(beside):
        return given
    if not exists(here):
        return str(beside)
    if not beside.samefile(here):
        raise ValueError(f"{name} {given!r} could be {beside} or {here.absolute()}; give its whole path")
    return given


def _expand(text: str, folder: Path) -> list[Settings]:
    root = yaml.compose(text.expandtabs(2), yaml.BaseLoader)
    if root is None or not root.value:
        raise ValueError("the grid is empty")
    seen: dict[yaml.Node, Block] = {}
    blocks = [_block(node, seen) for node in _items(root)]
    count = sum(math.prod(map(len, block.values())) for block in blocks)
    if count > MAX_COMBINATIONS:
        raise ValueError(f"the grid has {count:,} combinations; the limit is {MAX_COMBINATIONS:,}")
    by_seed: dict[int, dict[str, Settings]] = {}
    value, located = cache(_value), cache(_located)
    for block in blocks:
        for values in product(*([value(name, item) for item in items] for name, items in block.items())):
            settings = Settings.parse(dict(zip(block, values, strict=True)))
            settings = replace(
                settings,
                dataset=located("dataset", settings.dataset, folder),
                taxonomy=settings.taxonomy and located("taxonomy", settings.taxonomy, folder),
            )
            by_seed.setdefault(settings.seed, {}).setdefault(settings.run_id(), settings)
    return [settings for runs in by_seed.values() for settings in runs.values()]


def read_grid(file: Path) -> list[Settings]:
    """The distinct runs of a grid, seed by seed, and otherwise in the order written.

    Raises:
        ValueError: With the file, the line and the cause.
    """
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"a grid may have at most {MAX_BYTES:,} bytes")
        return _expand(content.decode("utf-8-sig"), file.parent)
    except OSError as error:
        cause = f"cannot read the grid: {error.strerror}"
    except UnicodeDecodeError:
        cause = "the grid is not UTF-8 text; save it as UTF-8"
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"line {line}: not valid YAML: {', '.join(filter(None, (error.context, error.problem)))}"
    except RecursionError:
        cause = "the grid is nested too deeply, or includes itself"
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error)
    raise ValueError(f"{file}: {cause}")
