"""Files that invite a wrong tree: each gives the right one, or a refusal with the way out."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from hproto.taxonomy import read_taxonomy

IMAGES = {"owl", "wren", "oak", "elm"}
TREE = ["bird>owl", "bird>wren", "tree>oak", "tree>elm"]
CELLS = {
    "groups": "bird bird tree tree",
    "classes": "owl wren oak elm",
    "gruppen": "Vogel Vogel Baum Baum",
    "klassen": "Eule Zaunkönig Eiche Ulme",
    "ids": "7 7 3 3",
    "labels": "4 9 2 6",
    "sorted": "1 2 1 2",
    "media": "photo drawing photo drawing",
    "people": "ann ann bob bob",
    "files": "1.jpg 2.JPG 3.png 4.jpg",
}


def read(content, file="tree.csv", levels=None, names=None):
    Path(file).write_text(content, encoding="utf-8")
    return [">".join(path) for path in read_taxonomy(file, levels, names)[0].paths]


def table(header, columns):
    rows = zip(*(CELLS[column].split() for column in columns.split()), strict=True)
    return "\n".join([header, *map(",".join, rows)])


def suggestion(content, names=None):
    with pytest.raises(ValueError, match="levels are in doubt") as refusal:
        read(content, names=names)
    assert content.split("\n")[0].replace(",", ", ") in str(refusal.value)
    return re.findall(r'such as "(.*)"$', str(refusal.value))[0]


@pytest.mark.parametrize("names", [None, IMAGES])
@pytest.mark.parametrize(
    ("header", "columns", "levels"),
    [
        ("group,group (de),class", "groups gruppen classes", "group > class"),
        ("group (de),group,class", "gruppen groups classes", "group > class"),
        ("group,category,class", "groups gruppen classes", "group > class"),
        ("category,category_name,name", "ids groups classes", "category_name > name"),
        ("coarse_label,coarse_name,name", "ids groups classes", "coarse_name > name"),
        (
            "coarse_label,coarse_name,fine_label,fine_name",
            "ids groups labels classes",
            "coarse_name > fine_name",
        ),
        ("order,group,class", "sorted groups classes", "group > class"),
        ("group,type,class", "groups media classes", "group > class"),
        ("type,group,class", "media groups classes", "group > class"),
        ("photographer,group,class", "people groups classes", "group > class"),
    ],
)
def test_a_column_that_crosses_or_mirrors_is_no_level(header, columns, levels, names):
    assert suggestion(table(header, columns), names) == levels
    assert read(table(header, columns), levels=levels) == TREE


@pytest.mark.parametrize(
    ("header", "columns", "levels"),
    [
        ("group,name_en,name_de", "groups classes klassen", "group > name_en"),
        ("group,name (de),name (en)", "groups klassen classes", "group > name (en)"),
        ("group,name,name (de)", "groups classes klassen", "group > name"),
        ("group,name,label", "groups classes labels", "group > name"),
    ],
)
def test_the_suggestion_prefers_english_names(header, columns, levels):
    assert suggestion(table(header, columns)) == levels


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("level,name\n1,animal\n2,bird\n3,owl\n3,wren", "depth in an outline"),
        ("depth,name\n1,animal\n2,bird\n3,owl\n3,wren", "depth in an outline"),
        ("rank,name\nfamily,Strigidae\nspecies,owl\nspecies,wren", "depth in an outline"),
        ("type,name\nfamily,Strigidae\nspecies,owl\nspecies,wren", "depth in an outline"),
        (table("order,name", "sorted classes"), "sort order"),
        ("owner,group,class\nann,bird,owl\nann,fish,cod\nann,bird,wren\nbob,tree,oak", "not a known heading"),
        ("id,up,name\n1,0,life\n2,1,bird\n3,2,owl\n4,2,wren", "head it parent_id"),
        ("path\nanimal/bird/owl\nanimal/bird/wren\nplant/oak", "replace each / with ' > '"),
        ("category,name\nanimal|bird,owl\nanimal|bird,wren\nanimal|fish,cod", r"replace each \|"),
    ],
)
@pytest.mark.parametrize("names", [None, IMAGES])
def test_a_table_of_another_form_is_refused_with_the_cause(content, cause, names):
    with pytest.raises(ValueError, match=f"{cause}.*The columns are.*Set levels"):
        read(content, names=names)


def test_a_column_that_adds_nothing_is_explained():
    with pytest.raises(ValueError, match="each 'product' has just one 'price', so one may only describe"):
        read(table("category,product,price", "groups classes labels"))


@pytest.mark.parametrize("heading", ["img", "name"])
def test_file_names_are_not_classes(heading):
    content = table(f"family,species,{heading}", "groups classes files") + "\nbird,owl,5.jpg"
    assert read(content) == TREE


def test_examples_of_a_class_are_not_classes():
    content = table("group,class,specimen", "groups classes labels") + "\nbird,owl,5"
    assert suggestion(content) == "group > class"
    assert read(content, names=IMAGES) == TREE


@pytest.mark.parametrize(
    "content",
    [
        "kingdom,group,class\nanimal,bird,owl\nanimal,water,cod\nplant,water,lily\nplant,tree,oak",
        "kingdom,group,class\nanimal,bird,owl\nanimal,bird,wren\nplant,tree,oak",
        "category,subcategory,name\nanimal,bird,owl\nanimal,bird,wren\nplant,tree,oak",
        "group,class\n1,owl\n1,wren\n2,oak",
        "group,class\nsign,+\nsign,-\ndigit,1",
        "group,class\ntop,T-shirt/top\ntop,coat\nshoe,boot",
        "level1,level2,level3\nanimal,bird,owl\nanimal,bird,wren\nplant,oak,NA",
        "kingdom,family,class\nanimal,bird,owl\nanimal,bird,NA\nplant,tree,oak",
    ],
)
def test_clean_tables_that_look_like_those_stay_as_written(content):
    assert read(content) == content.replace(",", ">").split("\n")[1:]


@pytest.mark.parametrize("parent", ["parent_id", "pid", "parentid"])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("top", [None, 0])
def test_parent_ids_as_pandas_writes_them(parent, index, top):
    names = ["bird", "owl", "wren", "tree", "oak", "elm"]
    nodes = pd.DataFrame({"id": range(1, 7), parent: [top, 1, 1, top, 4, 4], "name": names})
    assert read(nodes.to_csv(index=index)) == TREE


def test_a_root_that_is_its_own_parent_is_refused_with_the_way_out():
    content = "id,parent_id,name\n1,1,life\n2,1,bird\n3,2,owl\n4,2,wren"
    with pytest.raises(ValueError, match="life.*leave the parent blank"):
        read(content)
    assert read(content.replace("1,1,", "1,,")) == TREE[:2]


@pytest.mark.parametrize("group", ["things", "owl"])
@pytest.mark.parametrize("levels", [None, "supercategory > name"])
def test_roboflows_row_for_a_group_is_not_a_class(group, levels):
    rows = [(group, "none"), ("owl", group), ("wren", group)]
    categories = [{"id": n, "name": name, "supercategory": above} for n, (name, above) in enumerate(rows)]
    assert read(json.dumps({"categories": categories}), "a.json", levels) == [f"{group}>owl", f"{group}>wren"]


@pytest.mark.parametrize("mark", ["NA", "NULL", "-"])
@pytest.mark.parametrize("levels", [None, "order > family > genus > species"])
def test_a_missing_rank_is_skipped(mark, levels):
    content = f"order,family,genus,species\nA,{mark},G,w\nA,F,H,x\nB,{mark},I,y\nB,E,J,{mark}"
    assert read(content, levels=levels) == ["A>G>w", "A>F>H>x", "B>I>y", "B>E>J"]


@pytest.mark.parametrize("row", ["plant,oak,-", "plant,oak,?", "plant,-,oak", "plant,NA,oak"])
@pytest.mark.parametrize("levels", [None, "l1 > l2 > l3"])
def test_a_mark_that_may_mean_a_blank_is_refused(row, levels):
    with pytest.raises(ValueError, match="may mean that there is none; empty the cell"):
        read(f"l1,l2,l3\nanimal,bird,owl\nanimal,bird,wren\n{row}", levels=levels)


def test_a_dash_that_names_images_is_a_class():
    assert read("group,class\nsign,-\ndigit,1\ndigit,2", names={"-", "1", "2"})[0] == "sign>-"


@pytest.mark.parametrize("keys", [("group", "class"), ("level1", "level2")])
def test_lists_under_headings_are_columns(keys):
    columns = dict(zip(keys, (CELLS["groups"].split(), CELLS["classes"].split()), strict=True))
    assert read(json.dumps(columns), "a.json") == TREE
    assert read(json.dumps({"version": 1, "data": columns}), "a.yml") == TREE
    assert read('{"group": ["bird", "tree"], "class": ["owl", "oak"]}', "a.json") == TREE[::2]


@pytest.mark.parametrize("keys", [("group1", "group2"), ("root", "leaf"), ("0", "1")])
def test_equally_large_groups_are_not_columns(keys):
    groups = dict(zip(keys, (["a", "b", "c"], ["x", "y", "z"]), strict=True))
    assert read(json.dumps(groups), "a.json") == [f"{key}>{name}" for key in keys for name in groups[key]]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"0": ["n01440764", "tench"], "1": ["n01443537", "goldfish"]}, "one class's id and names"),
        ({"0": ["n01", "tench", "Schleie"], "1": ["n02", "cod", "Dorsch"]}, "one class's id and names"),
        ({"Gruppe": ["a", "a", "b"], "Klasse": ["x", "y", "z"]}, "may be columns"),
        (["animal/bird/owl", "animal/bird/wren", "plant/oak"], "may be paths"),
    ],
)
def test_lists_that_may_not_be_groups_are_refused(document, cause):
    with pytest.raises(ValueError, match=cause):
        read(json.dumps(document), "a.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("code,name\n1,animal\n1.1,bird\n1.1.1,owl\n1.1.2,wren\n2,oak\n", "'code' may number an outline"),
        ("group,class\nbird,owl\nbird,wren\ntree,oak\nSum,\n", "'Sum', may be no class"),
    ],
)
def test_a_numbered_outline_and_a_closing_sum_are_refused(text, cause, tmp_path):
    (tmp_path / "tree.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_taxonomy(tmp_path / "tree.csv")
