"""Taxonomy files as people save them: each gives the tree meant, or a message that names the cause."""

import datetime
import json
import os
import re
import unicodedata
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hproto import Taxonomy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PATHS = (
    ("animal", "mammal", "cat"),
    ("animal", "mammal", "sea lion"),
    ("animal", "bird", "émeu"),
    ("plant", "tree", "oak"),
    ("plant", "tree", "ash"),
)
COST = [[0, 2, 4, 6, 6], [2, 0, 4, 6, 6], [4, 4, 0, 6, 6], [6, 6, 6, 0, 2], [6, 6, 6, 2, 0]]
HEADER = ("kingdom", "group", "class")
ROWS = [HEADER, *PATHS]
PAIRS = list(dict.fromkeys(pair for path in PATHS for pair in zip(("life", *path), path, strict=False)))
NESTED = {"animal": {"mammal": ["cat", "sea lion"], "bird": ["émeu"]}, "plant": {"tree": ["oak", "ash"]}}


def table(rows, mark=",", end="\n"):
    return "".join(mark.join(map(str, row)) + end for row in rows)


def load(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Taxonomy.load(name)


def workbook(rows, merge=(), before=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    if before:
        book.create_sheet("About", 0).append([before])
    book.save("tree.xlsx")
    return "tree.xlsx"


def named(tree):
    """The form that D3 and anytree write."""
    if isinstance(tree, list):
        return [{"name": name, "size": 3} for name in tree]
    return [{"name": name, "children": named(below)} for name, below in tree.items()]


CSV = table(ROWS)
SAME_TREE = {
    "plain.csv": CSV,
    "plain.tsv": table(ROWS, "\t"),
    "capitals.CSV": table([("Kingdom", "GROUP", "Class Name"), *PATHS]),
    "numbered levels.csv": table([("Level 1", "level_2", "L3"), *PATHS]),
    "numbered groups.csv": table([("category1", "category2", "category3"), *PATHS]),
    "own headings.csv": table([("realm", "sort", "label"), *PATHS]),
    "semicolons.csv": table(ROWS, ";"),
    "tabs.csv": table(ROWS, "\t"),
    "excel.csv": "\ufeffsep=;\r\n" + table(ROWS, ";", ";;\r\n") + ";;;;\r\n",
    "old mac.csv": table(ROWS, end="\r"),
    "empty rows.csv": "\n" + table(ROWS, end="\n\n,,\n"),
    "padded.csv": table(ROWS, " ,  ", "\xa0\n"),
    "quoted.csv": table([[f'"{cell}"' for cell in row] for row in ROWS], ", "),
    "decomposed accents.csv": unicodedata.normalize("NFD", CSV),
    "title.csv": "My classes,,\nSecond draft\n\n" + CSV,
    "indented.csv": table([("", *row) for row in ROWS]),
    "two tables joined.csv": CSV + CSV,
    "pasted.csv": f"```csv\n{CSV}```\n",
    "pandas index.csv": pd.DataFrame(PATHS, columns=HEADER).to_csv(),
    "ids and notes.csv": table(
        [("class_id", *HEADER, "Notes"), *((7 * n, *path, "rare" * (n == 1)) for n, path in enumerate(PATHS))]
    ),
    "merged.csv": "kingdom,group,class\nanimal,mammal,cat\n,,sea lion\n,bird,émeu\nplant,tree,oak\n,,ash",
    "outline.csv": "l1,l2,l3\nanimal\n,mammal\n,,cat\n,,sea lion\n,bird\n,,émeu\nplant\n,tree\n,,oak\n,,ash",
    "ditto marks.csv": CSV.replace("plant,tree,ash", "〃,〃,ash"),
    "fine to coarse.csv": table(row[::-1] for row in ROWS),
    "pairs.csv": table([("parent", "child"), *PAIRS]),
    "pairs and a root.csv": table([("Parent", "Child"), ("", "life"), *PAIRS], ";"),
    "child first.csv": table([("child", "parent"), *(pair[::-1] for pair in PAIRS)]),
    "pairs.txt": "# My classes\n\n" + table(PAIRS, "\t", "\r\n"),
    "headed pairs.txt": table([("parent", "child"), *PAIRS], "\t"),
    "two roots.txt": table([pair for pair in PAIRS if "life" not in pair], "\t"),
    "nested.yml": yaml.safe_dump(NESTED, sort_keys=False),
    "keys alone.yaml": "animal:\n mammal:\n  cat:\n  sea lion: ~\n bird: [émeu]\nplant:\n- tree: [oak, ash]",
    "key twice.yml": "animal: {mammal: [cat, sea lion]}\nanimal: {bird: [émeu]}\nplant: {tree: [oak, ash]}",
    "nested.json": "\ufeff" + json.dumps(NESTED),
    "named nodes.json": json.dumps(named(NESTED)),
}


@pytest.mark.parametrize("name", SAME_TREE)
def test_every_form_gives_the_same_tree(name):
    tree = load(name, SAME_TREE[name])
    assert tree.paths == PATHS
    assert tree.cost_matrix().tolist() == COST


def test_workbooks_give_the_same_tree():
    assert Taxonomy.load(workbook(ROWS)).paths == PATHS
    assert Taxonomy.load(workbook([["My classes"], [], *ROWS], merge=["A1:C1"])).paths == PATHS
    assert Taxonomy.load(workbook(ROWS, merge=["A2:A4", "B2:B3", "A5:A6"])).paths == PATHS
    assert Taxonomy.load(workbook([("parent", "child"), *PAIRS])).paths == PATHS
    with pytest.warns(UserWarning, match="only 'Sheet' is read"):
        assert Taxonomy.load(workbook(ROWS, before="Our survey")).paths == PATHS


def test_whole_numbers_in_a_workbook_are_names_without_a_decimal_point():
    rows = [("group", "class"), ("a", 1), ("a", 10.0), (5, "007"), (5, "NA"), (2, None)]
    assert Taxonomy.load(workbook(rows)).paths == (("a", "1"), ("a", "10"), ("5", "007"), ("5", "NA"), ("2",))


@pytest.mark.parametrize("cell", [1.10, datetime.datetime(2024, 3, 1), False])
def test_a_name_that_a_spreadsheet_may_have_rewritten_is_pointed_out(cell):
    with pytest.warns(UserWarning, match=f"'{cell}'.*format it as text"):
        Taxonomy.load(workbook([*ROWS, ("plant", "tree", cell)]))


@pytest.mark.parametrize("cell", ["#N/A", '=LOWER("Elm")'])
def test_a_cell_without_a_value_does_not_lose_its_class(cell):
    with pytest.raises(ValueError, match="tree.xlsx: row 7 has an error, or a formula with no value"):
        Taxonomy.load(workbook([*ROWS, ("plant", "bush", cell)]))


TRICKY = ["NA", "None", "no", "007", "1.10", "null", "true", "1e3", "<b>", "$x$", "=1+1"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tree.csv", table([("group", "class"), *(("nan", name) for name in TRICKY)])),
        ("tree.csv", table([("parent", "child"), *(("nan", name) for name in TRICKY)])),
        ("tree.csv", "\n".join(["class", *TRICKY])),
        ("tree.txt", table((("nan", name) for name in TRICKY), " ")),
        ("tree.yml", f"off: [{', '.join(TRICKY)}]"),
        ("tree.json", '{"a": ["NA", "None", "no", "007", 1.10, "null", true, 1e3, "<b>", "$x$", "=1+1"]}'),
    ],
)
def test_names_stay_text(name, content):
    assert load(name, content).classes == TRICKY


@pytest.mark.parametrize(
    ("rows", "cost"),
    [
        ("animal,mammal,cat\nanimal,owl\nrock,,", [[0, 3, 4], [3, 0, 3], [4, 3, 0]]),
        ("animal,other,newt\nplant,other,fern\nplant,other,moss", [[0, 6, 6], [6, 0, 2], [6, 2, 0]]),
        ("fish,fish\nfish,eel\nbird,owl", [[0, 2, 4], [2, 0, 4], [4, 4, 0]]),
        ('cat,"lynx, Iberian",a;b\ncat,"lynx, Iberian",c;d\ncat,puma,e', [[0, 2, 4], [2, 0, 4], [4, 4, 0]]),
    ],
    ids=["short rows", "one name for two groups", "a class named as its group", "marks in names"],
)
def test_distances_in_uneven_tables(rows, cost):
    header = "kingdom,group,class\n" if rows.split("\n")[0].count(",") > 1 else "group,class\n"
    assert load("tree.csv", header + rows).cost_matrix().tolist() == cost


@pytest.mark.parametrize(
    ("name", "content", "paths"),
    [
        ("tree.csv", "group,id\na,1\na,10\nb,2", [("a", "1"), ("a", "10"), ("b", "2")]),
        ("tree.csv", "group,class\ng1,class1\ng1,class2", [("g1", "class1"), ("g1", "class2")]),
        ("tree.txt", "root group\ngroup a\ngroup b\nroot c", [("group", "a"), ("group", "b"), ("c",)]),
        ("tree.txt", "n01 n02\nn01 n03\nn03 n04\nn03 n05", [("n02",), ("n03", "n04"), ("n03", "n05")]),
        ("tree.txt", "group class\na x\na y\nb z", [("a", "x"), ("a", "y"), ("b", "z")]),
        ("tree.json", '{"a": [true, false], "b": [0]}', [("a", "true"), ("a", "false"), ("b", "0")]),
    ],
)
def test_names_are_not_taken_for_headings_or_row_numbers(name, content, paths):
    assert list(load(name, content).paths) == paths


@pytest.mark.parametrize(
    ("content", "doubt", "classes"),
    [
        ("Gruppe;Klasse\na;x\na;y", r"row 1 \(Gruppe, Klasse\).*read as its header", "xy"),
        ("stone,flint\na,x\na,y", r"row 1 \(stone, flint\).*no class is read from it", "xy"),
        ("Birds, 2024\ngroup,class\na,x\na,y", r"row 2 \(group, class\).*read as its header", "xy"),
        ("family,species,name\na,p,w\na,q,x\nb,r,y\nb,s,z", "'name', divides nothing further", "wxyz"),
        ("group,class,count\na,x,1\na,y,2\nTotal,,3", "'Total' is read as a class", ["x", "y", "Total"]),
        ("order,family,species\na,x,\na,y,", "'species' is empty", "xy"),
        ("family,order,species\na,p,w\nb,p,x\nc,q,y\nc,q,z", "'order' looks coarser than 'family'", "wxyz"),
        ("group,class\na,x\na,y\nx,w\ny,z", "a group and a class named 'x'.*parent,child", "xywz"),
    ],
)
def test_a_doubtful_reading_comes_with_a_warning(content, doubt, classes):
    with pytest.warns(UserWarning, match=doubt):
        assert load("tree.csv", content).classes == list(classes)


def test_a_value_that_is_not_in_a_list_comes_with_a_warning():
    with pytest.warns(UserWarning, match="'bird: owl' is read as a group and its class"):
        assert load("tree.yml", "bird: owl\npet: [cat]").paths == (("bird", "owl"), ("pet", "cat"))


REFUSED = {
    "no header.csv": (table(PATHS), r"no header.*\(animal, mammal, cat\)"),
    "no header, numbered.csv": ("group1,class1\ngroup1,class2\ngroup2,class3", "no header"),
    "list.csv": ("cat\ndog\nowl", "no header, but starts with 'cat'"),
    "latin.csv": (CSV.encode("cp1252"), "not UTF-8"),
    "utf16.txt": (table(PAIRS, "\t").encode("utf-16"), "not UTF-8"),
    "empty.csv": ("\n\n", "empty"),
    "header alone.csv": ("group,class\n", "at least two classes"),
    "one class.csv": ("group,class\nmammal,cat", r"at least two classes.*'cat'"),
    "one class.yml": ("mammal: [cat]", r"at least two classes.*'cat'"),
    "empty.yml": ("", "at least two classes"),
    "two places.csv": (CSV + "plant,tree,cat", "animal > mammal > cat and plant > tree > cat"),
    "two places.json": ('{"a": ["x", "y"], "b": ["x"]}', "a > x and b > x"),
    "group as class.csv": (CSV + "plant,tree", "plant > tree is both a class and a group"),
    "reversed.csv": (table([("l1", "l2", "l3"), *(path[::-1] for path in PATHS)]), "fine to coarse"),
    "reversed, short.csv": ("class,group,kingdom\ncat,mammal,animal\nowl,animal\nrock", "fine to coarse"),
    "gap.csv": (CSV + "plant,,moss", "row 7 has a blank cell before 'moss'"),
    "blank group.csv": (CSV + ",,rock", "row 7 has a blank cell before 'rock'"),
    "unquoted comma.csv": (CSV + "plant,tree,elm, wych", "'wych' in row 7 has no heading"),
    "open quote.csv": (CSV + 'plant,tree,"elm\nplant,tree,fir', "quotation mark"),
    "line break.csv": (CSV + 'plant,tree,"elm\nplant,tree,fir"', "line break"),
    "letter case.csv": (CSV + "Plant,tree,elm", "'plant' and 'Plant' look like one"),
    "full stop.csv": (CSV + "plant,tree.,elm", "'tree' and 'tree.' look like one"),
    "letter case.txt": ("r a\nr b\nA x\nA y", "'A' has no parent, but 'a' has one"),
    "extra column.csv": (
        "group,class,colour\na,w,red\na,x,red\nb,y,tan\nb,z,red",
        "'colour', divides nothing",
    ),
    "parent ids.csv": ("id,name,parent_id\n1,animal,\n2,cat,1\n3,dog,1", "'parent_id' holds ids"),
    "hidden pairs.yml": ("life: [animal, plant]\nanimal: [cat]\nplant: [oak]", "headed parent,child"),
    "cycle.txt": ("r x\nr y\na b\nb c\nc a", "cycle: a > b > c > a"),
    "own parent.csv": ("parent,child\nfish,fish\nfish,eel", "cycle: fish > fish"),
    "two parents.txt": ("r a\nr b\na x\nb x", "'x' has two parents, 'a' and 'b'"),
    "child first.txt": (table((pair[::-1] for pair in PAIRS), "\t"), "written 'child parent'"),
    "spaces.txt": (table(PAIRS, " "), r"line 4 \(mammal sea lion\).*Put a tab"),
    "numbered list.txt": ("1 cat\n2 dog\n3 owl\n4 oak", "a list rather than"),
    "orphan.csv": ("parent,child\na,x\na,y\n,z", "'z' in row 4 has no parent"),
    "class to group.yml": ("cat: mammal\nowl: bird", "either could be the class"),
    "no brackets.yml": ("mammal: cat, dog\nbird: [owl]", "'cat, dog' is not a list"),
    "no dashes.yml": ("mammal:\n  cat\n  dog\nbird: [owl]", "runs on from line 2"),
    "alias.yml": ("a: &same [x, y]\nb: *same", "line 2 has an alias"),
    "broken.yml": ("a: [x, y", "not valid YAML"),
    "broken.json": ('{"a": ["x", "y",]}', "not valid JSON"),
    "other key.json": ('[{"name": "a", "items": ["x", "y"]}]', "'a' must list its members under"),
    "records.json": ('[{"name": "x", "group": "a"}, {"name": "y", "group": "b"}]', "'x' is a row of a table"),
    "renamed.xlsx": (CSV, "not an .xlsx workbook"),
    "tree.xls": (CSV, "ends in one of .csv, .tsv, .xlsx"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(name):
    content, cause = REFUSED[name]
    with pytest.raises(ValueError, match=f"^{re.escape(name)}: .*{cause}"):
        load(name, content)


TOO_MUCH = {
    "bytes.csv": (lambda: b"x" * 20_000_001, "limit is 20,000,000"),
    "rows.csv": (lambda: "a,b\n" * 200_002, "limit is 100,000 classes"),
    "columns.csv": (lambda: "a," * 1000 + "a", "1,000 columns"),
    "deep.csv": (lambda: table([["class"] * 65, ["a"] * 65, ["a"] * 64 + ["b"]]), "64 levels"),
    "deep.txt": (lambda: "".join(f"a{n} a{n + 1}\n" for n in range(5000)), "64 levels"),
    "deep.json": (lambda: '{"a":' * 5000 + "[]" + "}" * 5000, "64 levels"),
    "deep.yml": (lambda: "{a: " * 5000 + "[]" + "}" * 5000, "64 levels"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_file_past_a_limit_is_refused(name):
    content, limit = TOO_MUCH[name]
    with pytest.raises(ValueError, match=limit):
        load(name, content())


def test_a_workbook_is_limited_by_its_unpacked_size():
    with zipfile.ZipFile(workbook(ROWS), "a", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/worksheets/sheet2.xml", b" " * 20_000_000)
    with pytest.raises(ValueError, match="unpacked.*limit is 20,000,000"):
        Taxonomy.load("tree.xlsx")


@given(st.lists(st.lists(st.sampled_from("pqr"), max_size=3), min_size=2, max_size=9))
def test_any_tree_has_the_same_costs_as_a_table_as_pairs_and_nested(tmp_path_factory, above):
    paths = [
        (*("".join(path[: end + 1]) for end in range(len(path))), f"s{n}") for n, path in enumerate(above)
    ]
    expected, nested = Taxonomy(tuple(paths)), {}
    for path in paths:
        node = nested
        for name in path:
            node = node.setdefault(name, {})
    forms = {
        "tree.csv": table([[f"level{n}" for n in range(expected.depth)], *paths]),
        "tree.txt": table((pair for path in paths for pair in zip(("top", *path), path, strict=False)), " "),
        "tree.json": json.dumps(nested),
        "tree.yml": yaml.safe_dump(nested),
    }
    folder = tmp_path_factory.mktemp("forms")
    for name, content in forms.items():
        tree = load(folder / name, content)
        assert sorted(tree.classes) == expected.classes
        assert tree.select(expected.classes).cost_matrix().equal(expected.cost_matrix())


@pytest.mark.parametrize(
    ("name", "classes", "total", "largest"),
    [("cifar.parent-child.txt", 100, 79_962, 13), ("wordnet.parent-child.mintree.txt", 1000, 13_516_784, 27)],
)
def test_the_published_trees_of_barz_and_denzler(name, classes, total, largest):
    if not os.environ.get("HPROTO_INPUTS"):
        pytest.skip("$HPROTO_INPUTS does not name the folder of public input files")
    cost = Taxonomy.load(Path(os.environ["HPROTO_INPUTS"], "taxonomies", name)).cost_matrix().long()
    assert (len(cost), cost.sum(), cost.max()) == (classes, total, largest)


def test_the_manual_shows_one_tree_in_three_forms():
    manual = (Path(__file__).parents[2] / "book/manual/data.md").read_text(encoding="utf-8")
    examples = re.findall(r"```(?:text|yaml)\n(.*?)```", manual, re.DOTALL)
    for name, example in zip(("tree.csv", "tree.txt", "tree.yml"), examples, strict=True):
        tree = load(name, example)
        assert tree.classes == ["cat", "dog", "owl", "oak"]
        assert tree.cost_matrix()[0].tolist() == [0, 2, 4, 5]


ANIMALS = (("mammal", "cat"), ("mammal", "dog"), ("bird", "owl"), ("bird", "hen"))


@pytest.mark.parametrize(
    "header",
    ["Category,Product", "group,item", "Brand,Model", "Family,Scientific name", "Categories,Labels"],
)
def test_ordinary_headers_need_no_warning(header):
    assert load("tree.csv", f"{header}\n{table(ANIMALS)}").paths == ANIMALS


def test_a_first_column_of_labels_does_not_flatten_the_tree():
    numbered = [(number, *path) for number, path in enumerate(ANIMALS)]
    assert load("tree.csv", "label,superclass,class\n" + table(numbered)).paths == ANIMALS
    named = [(f"{path[-1]}us", *path) for path in ANIMALS]
    with pytest.raises(ValueError, match="'scientific name' groups no two rows"):
        load("tree.csv", "scientific name,family,common name\n" + table(named))


def test_a_table_that_could_run_either_way_is_not_turned_round():
    with pytest.raises(ValueError, match="fine to coarse"):
        load("tree.csv", "class,type\nmammal,cat\nbird,owl\n")


def test_a_row_that_reads_like_a_header_loses_no_class_above_it():
    with pytest.warns(UserWarning, match="row 1"):
        tree = load("tree.csv", "this,that\nroot,tip\nstem,bud\nroot,leaf\nstem,bark\n")
    assert tree.classes == ["tip", "bud", "leaf", "bark"]


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ("group,class\nmammal,cat\nbird,owl\n,background\n", "row 4 starts blank"),
        ("family,order,species\nFelidae,Carnivora,cat\nCanidae,Carnivora,dog\n", "looks coarser"),
    ],
)
def test_a_likely_slip_is_pointed_out(content, doubt):
    with pytest.warns(UserWarning, match=doubt):
        load("tree.csv", content)
