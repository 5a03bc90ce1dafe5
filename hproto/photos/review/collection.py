"""A model's photos and labels as they are now, read as ``fit`` reads them, and the new photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hproto.experiment.identity import Sources
from hproto.experiment.records import Record
from hproto.images import Sample, View
from hproto.images.datasets import BUILT_IN
from hproto.images.given import images_to_predict
from hproto.images.label_tables import LabelTable
from hproto.images.labels import has_levels, label_by_table
from hproto.images.layouts import own_split
from hproto.images.listing import Folder, list_folder
from hproto.photos.doubts import review_marks
from hproto.photos.origin import real_place, start_of
from hproto.taxonomy import tree as trees
from hproto.taxonomy.limits import Names

LEFT_OUT = "left out"


@dataclass(frozen=True)
class Collection:
    """The photos of a review. Every path is absolute.

    Attributes:
        root: The folder of photos.
        table: The user's table of labels, if the folders do not give them.
        labels: The class or group of each photo that has one.
        classed: The samples of the photos that have a class and that ``fit`` uses.
        waiting: The photos that need a class: the new, the unlabelled, and those known only to a group.
        marks: A word for each photo that is not to be asked about.
        held_out: The photos in the user's own test folder.
        classes: The paths of all classes, with those of the taxonomy that have no photos.
    """

    root: Path
    table: LabelTable | None
    labels: dict[Path, Names]
    classed: dict[Path, Sample]
    waiting: list[Path]
    marks: dict[Path, str]
    held_out: set[Path]
    classes: Sequence[Names]


def _locate(model: Path, name: str, what: str) -> str:
    start = start_of(model, name)
    if start is None:
        raise ValueError(
            f"cannot find {name}, the {what} that {model} was made from. Put it back, run this in the folder "
            "that holds it, or run hproto fit again with its new place"
        )
    return str((start / Path(name).expanduser()).resolve())


def _sources(model: Path, record: Record) -> Sources:
    settings = record["settings"]
    if settings["dataset"] in BUILT_IN:
        raise ValueError(f"{model} was made from {settings['dataset']}; review is for a folder of photos")
    root = _locate(model, settings["dataset"], "folder of photos")
    labels = settings.get("labels") and _locate(model, settings["labels"], "table of labels")
    taxonomy = settings.get("taxonomy")
    if taxonomy and taxonomy not in trees.BUILT_IN:
        taxonomy = _locate(model, taxonomy, "taxonomy")
    return Sources(root, taxonomy, settings.get("levels"), labels, settings.get("occasions"), hold_out=False)


def _table_labels(sources: Sources, table: LabelTable) -> dict[Path, Names]:
    """The table's labels, with those of photos that ``fit`` does not use, such as a third split's."""
    known = sources.whole_tree.paths if sources.taxonomy_name and sources.whole_tree else ()
    levels = sources.levels if not sources.taxonomy_name or has_levels(table, sources.levels) else None
    unsplit = replace(table, folder=Folder(table.folder.path))
    return {
        photo.file: photo.node for photo in label_by_table(unsplit, levels, sources.occasions, known).photos
    }


def gather(model: Path, record: Record, new_photos: Sequence[str], view: View) -> Collection:
    """Find the model's photos, from any working folder, and add the new ones that are not among them."""
    new = [real_place(str(file)) for file in images_to_predict(new_photos, view)] if new_photos else []
    sources = _sources(model, record)
    root = Path(sources.dataset_name)
    dataset = sources.dataset
    table = sources.label_table
    folder = table.folder if table else list_folder(root)
    tree = sources.tree_of(sources.classes)
    paths = dict(zip(tree.classes, tree.paths, strict=True))
    classed = {Path(str(sample.source)): sample for sample in (*dataset.train, *dataset.test)}
    grouped = {Path(str(sample.source)): group for sample, group in dataset.grouped}
    unlabelled = list(map(Path, dataset.unlabelled))
    labels = grouped | {file: paths[sample.name] for file, sample in classed.items()}
    if table:
        labels = _table_labels(sources, table) | labels
    used = {real_place(file): file for file in (*labels, *unlabelled)}
    new = [used.get(file, file) for file in new if used.get(file) not in labels]
    marks = review_marks(table)
    if not table:  # A table would make unlabelled photos of the masks and spare splits among the folders.
        asked = used.keys() | new
        marks = {file: LEFT_OUT for file in folder.all_images() if real_place(file) not in asked}
    test_folders = own_split(folder)[1] if dataset.split else []
    return Collection(
        root=root,
        table=table,
        labels=labels,
        classed=classed,
        waiting=[file for file in dict.fromkeys([*new, *unlabelled, *grouped]) if file not in marks],
        marks=marks,
        held_out={file for test in test_folders for file in test.all_images()},
        classes=(sources.whole_tree or tree).paths,
    )
