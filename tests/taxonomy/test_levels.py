"""Which columns are a table's levels: found with no help, given as ``levels``, or shown by the images."""

import json
import os
import re
from pathlib import Path

import pytest

from hproto import Taxonomy
from hproto.taxonomy import read_taxonomy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COLUMNS = {
    "class": "Insecta Insecta Insecta Insecta Arachnida",
    "order": "Diptera Diptera Diptera Odonata Araneae",
    "family": "Syrphidae Syrphidae Muscidae Aeshnidae Salticidae",
    "genus": "Eristalis Eristalis Musca Anax Salticus",
    "species": "E.tenax E.pertinax M.domestica A.imperator S.scenicus",
    "familyKey": "70 70 31 44 58",
    "taxonRank": "species species species species species",
    "scientificName": "E.tenax(L.) E.pertinax(Scop.) M.domestica(L.) A.imperator(Leach) S.scenicus(Cl.)",
    "common_name": "dronefly tapered housefly emperor zebra",
    "name": "drone taper house dragon spider",
    "deutsch": "Mistbiene Keilfleck Stubenfliege Libelle Springspinne",
    "wnid": "n0101 n0102 n0103 n0104 n0105",
    "id": "11 12 13 14 15",
    "group": "fly fly fly other other",
    "gruppe": "Fliege Fliege Fliege Rest Rest",
    "recorder": "Ann Bob Ann Bob Ann",
    "colour": "brown brown grey blue black",
    "realm": "air air air air land",
    "variety": "    ",
}


def write(*headings, file="tree.csv"):
    rows = [headings, *paths(*headings)]
    Path(file).write_text("".join(",".join(row) + "\n" for row in rows))
    return file


def paths(*headings):
    return tuple(zip(*(COLUMNS[heading].split(" ") for heading in headings), strict=True))


@pytest.mark.parametrize(
    ("header", "levels"),
    [
        ("taxonRank order family familyKey species scientificName", "order family species"),
        ("recorder class order family genus species common_name deutsch", "class order family genus species"),
        ("id name class order family genus", "class order family genus name"),
        ("class family genus id order species variety", "class order family genus species"),
        ("species genus family", "family genus species"),
        ("order family genus deutsch", "order family genus deutsch"),
        ("group order family species", "group order family species"),
        ("id name group", "group name"),
    ],
)
def test_the_levels_are_found_among_other_columns(header, levels):
    assert Taxonomy.load(write(*header.split())).paths == paths(*levels.split())


def test_a_row_per_observation_gives_each_class_once_and_says_which_columns_are_used():
    rows = [(f"5{n}.1", *path) for n, path in enumerate(paths("family", "genus", "species") * 2)]
    Path("seen.csv").write_text("\n".join(map(",".join, [("latitude", "family", "genus", "species"), *rows])))
    tree, notes = read_taxonomy("seen.csv")
    assert tree.paths == paths("family", "genus", "species")
    assert notes == ["the taxonomy's levels are read as 'family > genus > species'"]
    with pytest.warns(UserWarning, match=notes[0]):
        Taxonomy.load("seen.csv")


@pytest.mark.parametrize(
    "content",
    [
        "order,family,species\nA,B,w\nA,,x\nC,D,y",
        "kingdom,group,class\nA,B,w\nA,,x\nC,D,y\nC,D,z",
    ],
)
def test_a_class_skips_a_missing_level(content):
    Path("tree.csv").write_text(content)
    assert Taxonomy.load("tree.csv").paths[:3] == (("A", "B", "w"), ("A", "x"), ("C", "D", "y"))


DOUBTFUL = {
    "recorder group name": "group > name",
    "group name recorder": "group > name",
    "group colour name": "group > name",
    "group gruppe name": "group > name",
    "group name deutsch": "group > name",
    "group wnid name": "group > name",
    "family order name": "order > family > name",
    "deutsch family order": "order > family > deutsch",
    "order family scientificName common_name": "order > family > common_name",
    "realm family genus species": "realm > family > genus > species",
    "order family variety": "order > family",
    "id order family": "order > family",
}


@pytest.mark.parametrize("header", DOUBTFUL)
def test_a_doubtful_table_is_refused_with_its_columns_and_levels_to_paste(header):
    with pytest.raises(ValueError, match="^tree.csv: the levels are in doubt") as refusal:
        Taxonomy.load(write(*header.split()))
    assert ", ".join(header.split()) in str(refusal.value)
    (levels,) = re.findall(r'Set levels .* "(.*)"$', str(refusal.value))
    assert levels == DOUBTFUL[header]
    assert Taxonomy.load("tree.csv", levels).paths == tuple(dict.fromkeys(paths(*levels.split(" > "))))


def test_several_classes_in_one_cell_are_refused():
    Path("tree.tsv").write_text("group\tclasses\npet\tcat, dog\nbird\towl, hen\n")
    with pytest.raises(ValueError, match="each needs a row of its own"):
        Taxonomy.load("tree.tsv")


def test_levels_are_matched_whatever_their_case_and_spacing():
    file = write("common_name", "recorder", "order")
    assert Taxonomy.load(file, "Order>common name ").paths == paths("order", "common_name")


@pytest.mark.parametrize("levels", ["order > famly", "order, family", "order > order", "order >"])
def test_levels_that_are_not_columns_are_refused_with_the_columns(levels):
    with pytest.raises(ValueError, match="must name columns.*order, family, species"):
        Taxonomy.load(write("order", "family", "species"), levels)


@pytest.mark.parametrize(
    ("file", "content"), [("a.yml", "a: [x, y]"), ("a.txt", "a x\na y"), ("a.nwk", "(x,y);")]
)
def test_levels_are_refused_for_a_file_that_is_not_a_table(file, content):
    Path(file).write_text(content)
    with pytest.raises(ValueError, match=f"{file}: .*not a table"):
        Taxonomy.load(file, "group > class")


def test_levels_or_the_images_choose_the_names_of_a_table_of_ids():
    Path("tree.csv").write_text("id,parent,en,de\n5,,a,b\n6,5,c,d\n7,5,e,f")
    assert Taxonomy.load("tree.csv", "de").classes == ["d", "f"]
    assert read_taxonomy("tree.csv", names={"c", "e"})[0].classes == ["c", "e"]


def test_levels_show_that_two_columns_of_text_have_a_header():
    Path("tree.txt").write_text("Gruppe\tKlasse\na\tx\na\ty")
    assert Taxonomy.load("tree.txt", "Gruppe > Klasse").paths == (("a", "x"), ("a", "y"))


def test_levels_work_on_the_built_in_trees():
    assert Taxonomy.load("cifar100", "superclass > class").paths[0] == ("fruit_and_vegetables", "apple")
    corrected = Taxonomy.load("cub200-corrected", "family > species")
    assert ("Laridae", "084.Red_legged_Kittiwake") in corrected.paths
    assert len(Taxonomy.load("cub200-corrected", "order > family").classes) == 37


@pytest.mark.parametrize(
    ("header", "levels"),
    [
        ("order family scientificName common_name", "order family scientificName"),
        ("order family scientificName common_name", "order family common_name"),
        ("order family species common_name", "order family common_name"),
        ("order family species", "order family"),
        ("group wnid name", "group wnid"),
        ("group wnid name", "group name"),
        ("id group name", "group id"),
        ("deutsch family order", "order family deutsch"),
    ],
)
def test_the_classes_come_from_the_column_that_names_the_images(header, levels):
    expected = tuple(dict.fromkeys(paths(*levels.split())))
    folders = {"train", "test", *expected[0], *expected[-1]}
    assert read_taxonomy(write(*header.split()), names=folders)[0].paths == expected


@pytest.mark.parametrize(
    "names",
    [{"oak", "ash"}, {"oak", "ash", "cat"}, {"cat", "dog", "0", "1", "2"}, {"animal", "plant", "Cat", "Oak"}],
)
def test_images_do_not_change_a_tree_whose_classes_name_them(names):
    Path("tree.csv").write_text("id,l1,l2,l3\n0,animal,pet,cat\n1,animal,pet,dog\n2,plant,oak\n3,plant,ash")
    assert read_taxonomy("tree.csv", names=names) == (Taxonomy.load("tree.csv"), [])


def test_groups_do_not_become_the_classes_while_other_folders_may_be_misspelt_classes():
    tree, _ = read_taxonomy(write("group", "name"), names={"fly", "other", "drones", "spiders"})
    assert tree.paths == paths("group", "name")


def test_levels_count_for_more_than_the_images():
    tree, _ = read_taxonomy(write("group", "name", "deutsch"), "group > name", {"Libelle", "Mistbiene"})
    assert tree.paths == paths("group", "name")


def test_the_forms_that_other_programs_export():
    if not os.environ.get("HPROTO_INPUTS"):
        pytest.skip("$HPROTO_INPUTS does not name the folder of public input files")
    folder = Path(os.environ["HPROTO_INPUTS"], "trees")
    entries = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    assert len(entries) == 29
    for file, entry in entries.items():
        expected = Taxonomy(entry["paths"])
        for levels in {None, entry.get("levels")}:
            try:
                tree, _ = read_taxonomy(folder / file, levels)
            except ValueError as refusal:
                assert levels is None and (entry.get("may_refuse") or "levels" in entry), refusal
                headings = entry["levels"].split(" > ") if "levels" in entry else []
                assert all(word in str(refusal) for word in ["levels", *headings])
                continue
            assert sorted(tree.classes) == sorted(expected.classes), file
            assert tree.select(expected.classes).cost_matrix().equal(expected.cost_matrix()), file
