"""Classes that share a name, tables in memory, and tables as other programs leave them."""

import csv
import io
import re
from pathlib import Path

import pandas as pd
import pytest

from hproto import Taxonomy
from hproto._support.spreadsheets import to_csv

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LEAVES = (("Apple", "healthy"), ("Apple", "scab"), ("Tomato", "healthy"), ("Tomato", "blight"))


def load(text, levels=None, name="tree.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return Taxonomy.load(name, levels)


def test_only_repeated_names_are_qualified():
    tree = Taxonomy(LEAVES)
    assert tree.classes == ["Apple > healthy", "scab", "Tomato > healthy", "blight"]
    assert tree.cost_matrix()[0].tolist() == [0, 2, 4, 4]
    assert tree.select(["Tomato > healthy", "Apple > healthy"]).paths == (LEAVES[2], LEAVES[0])
    with pytest.raises(ValueError, match="write Apple > healthy or Tomato > healthy"):
        tree.select(["healthy", "scab"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tree.csv", "group,class\n" + "\n".join(map(",".join, LEAVES))),
        ("tree.json", '{"Apple": ["healthy", "scab"], "Tomato": ["healthy", "blight"]}'),
    ],
)
def test_a_name_under_two_groups_is_two_classes_with_a_warning(name, text):
    with pytest.warns(UserWarning, match="Apple > healthy and Tomato > healthy"):
        assert load(text, name=name).paths == LEAVES


def test_classes_that_all_recur_need_levels():
    text = "type,class\nphoto,cat\nphoto,dog\ndrawing,cat\ndrawing,dog"
    with pytest.raises(ValueError, match='in doubt.*such as "class"'):
        load(text)


def test_a_data_frame_is_read_as_a_table():
    frame = pd.DataFrame(
        {
            "n": [3, 1, 2],
            "realm": ["animal", "animal", "plant"],
            "kind": [1, 2, None],
            "name": ["007", "owl", "oak"],
        }
    )
    expected = (("animal", "1", "007"), ("animal", "2", "owl"), ("plant", "oak"))
    assert Taxonomy.load(frame, "realm > kind > name").paths == expected
    assert Taxonomy.load(frame.set_index("realm"), "realm > kind > name").paths == expected
    assert Taxonomy.load(pd.DataFrame([("a", "x"), ("b", "y")], columns=["group", "class"])).depth == 2
    with pytest.raises(ValueError, match="DataFrame: levels must name columns.*realm"):
        Taxonomy.load(frame, "order > name")


def test_quotes_round_every_name_are_not_part_of_it():
    assert load("group,class\nVan,'Box'\nVan,'Cargo'\nCoupe,'GT'").classes == ["Box", "Cargo", "GT"]
    assert load("group,class\nrose,'Peace'\nrose,wild\nlily,tiger").classes == ["'Peace'", "wild", "tiger"]


def test_a_parent_column_beside_a_lineage_is_not_a_list_of_edges():
    text = "category,parent_category,lineage\negg,jelly,living>jelly>egg\nbubble,other,other>bubble\n"
    assert load(text, "lineage").paths == (("living", "jelly", "egg"), ("other", "bubble"))


@pytest.mark.parametrize(
    ("encoding", "groups"),
    [
        ("cp1251", ("птицы", "звери")),
        ("cp1251", ("bird", "ель")),
        ("gbk", ("鸟类", "哺乳动物")),
        ("gbk", ("鸟", "鱼")),
        ("shift_jis", ("鳥類", "ほ乳類")),
        ("shift_jis", ("トリ", "ネコ")),
        ("shift_jis", ("果物", "野菜")),
    ],
)
def test_other_encodings_are_refused_and_never_garbled(encoding, groups):
    text = "group,class\n{0},owl\n{0},wren\n{1},cat\n".format(*groups)
    with pytest.raises(ValueError, match="tree.csv.*save it as UTF-8"):
        load(text, encoding=encoding)
    assert load(text).paths[2] == (groups[1], "cat")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_western_names_are_not_taken_for_garbled(encoding):
    names = ["été", "Ærø", "þýðing", "öö", "Ää", "maçã", "½ – ¾", "20°", "5 µm", "à la carte", "«é»x"]
    assert load("class\n" + "\n".join(names), encoding=encoding).classes == names


def test_the_suggested_levels_keep_a_column_with_a_name_under_two_parents():
    rows = ["sea,small,krill", "sea,small,copepod", "sea,whales,orca", "sea,whales,minke", "sea,fish,cod"]
    rows += ["land,small,ant", "land,cats,lion", "land,cats,lynx", "land,dogs,wolf", "land,dogs,fox"]
    text = "realm,section,animal\n" + "\n".join(rows)
    with pytest.raises(ValueError, match="in doubt") as refusal:
        load(text)
    assert re.search('such as "(.*)"', str(refusal.value))[1] == "realm > section > animal"


def test_a_carriage_return_in_a_name_does_not_split_the_row():
    names = ["a\r=1+1", 'b"\r\nc', "plain"]
    text = to_csv(pd.DataFrame({"path": names, "n": [1, 2, 3]}))
    assert [row[0] for row in csv.reader(io.StringIO(text, newline=""))] == ["path", *names]
    assert text.startswith('path,n\n"a\r=1+1",1\n') and text.endswith("plain,3\n")
