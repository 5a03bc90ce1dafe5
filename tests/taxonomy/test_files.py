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


def named(tree, key="name"):
    """The form that D3 and anytree write."""
    if isinstance(tree, list):
        return [{key: name, "size": 3} for name in tree]
    return [{key: name, "children": named(below, key)} for name, below in tree.items()]


CSV = table(ROWS)
IDS = {"life": "", **{child: 10 + number for number, (_, child) in enumerate(PAIRS)}}
NODES = [(IDS[child], IDS[parent], child) for parent, child in PAIRS]
RECORDS = [{"id": 3 * n, **dict(zip(HEADER, path, strict=True))} for n, path in enumerate(PATHS)]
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
    "title.csv": "My classes, 2024,\nSecond draft\n\n" + CSV,
    "indented.csv": table([("", *row) for row in ROWS]),
    "two tables joined.csv": CSV + CSV,
    "comments.csv": "# Trees, and others\n" + CSV.replace("plant", "#plant,tree,elm\n#\nplant", 1),
    "commented header.csv": "# " + CSV,
    "numbered.csv": table([("#", *HEADER), *((n + 1, *path) for n, path in enumerate(PATHS))]),
    "zero-width.csv": CSV.replace("mammal", "mam\u200bmal\ufeff", 1),
    "no-break space.csv": CSV.replace("sea lion", "sea\xa0lion"),
    "windows.csv": table(ROWS, ";", "\r\n").encode("cp1252"),
    "unicode text.txt": table(ROWS, "\t", "\r\n").encode("utf-16"),
    "tab-delimited.txt": table([["My classes"], *ROWS], "\t", "\r\n").encode("cp1252"),
    "rows for groups.csv": table([HEADER, ["animal"], ("animal", "mammal"), *PATHS, ("plant", "tree")]),
    "a row per photo.csv": table([("file", *HEADER), *((f"{n}.jpg", *p) for n, p in enumerate(PATHS * 2))]),
    "paths.txt": "#Version 2\nanimal\n" + table(PATHS, " > "),
    "paths.csv": table(PATHS, " > "),
    "headed paths.csv": "category path\n" + table(PATHS, ">"),
    "paths and classes.csv": table([("where", "product"), *((" > ".join(p[:2]), p[2]) for p in PATHS)]),
    "paths and their ends.csv": table([("name", "path"), *((p[-1], " > ".join(p)) for p in PATHS)]),
    "paths.json": json.dumps([" > ".join(path) for path in PATHS]),
    "ids.csv": table([("id", "parent_id", "name"), *NODES]),
    "ids from zero.csv": table([("Name", "ID", "Parent"), *((n, i, p or 0) for i, p, n in NODES)]),
    "ids.json": json.dumps([{"id": i, "parentId": p or None, "title": n} for i, p, n in NODES]),
    "records.json": json.dumps(RECORDS),
    "records.yml": yaml.safe_dump({"version": 2, "classes": RECORDS}, sort_keys=False),
    "child first.txt": table((pair[::-1] for pair in PAIRS), "\t"),
    "newick.nwk": "(((cat:1,'sea lion':9)mammal,(émeu)bird)animal:0.5,\n((oak,ash[&x=1])tree)plant)life;\n",
    "pandas index.csv": pd.DataFrame(PATHS, columns=HEADER).to_csv(),
    "ids and notes.csv": table(
        [("class_id", *HEADER, "Notes"), *((7 * n, *path, "rare" * (n == 1)) for n, path in enumerate(PATHS))]
    ),
    "merged.csv": "kingdom,group,class\nanimal,mammal,cat\n,,sea lion\n,bird,émeu\nplant,tree,oak\n,,ash",
    "outline.csv": "l1,l2,l3\nanimal\n,mammal\n,,cat\n,,sea lion\n,bird\n,,émeu\nplant\n,tree\n,,oak\n,,ash",
    "fine to coarse.csv": table(row[::-1] for row in ROWS),
    "pairs.csv": table([("parent", "child"), *PAIRS]),
    "pairs and a root.csv": table([("Parent", "Child"), ("", "life"), *PAIRS], ";"),
    "child first.csv": table([("child", "parent"), *(pair[::-1] for pair in PAIRS)]),
    "pairs.txt": "#My classes\n\n" + table(PAIRS, "\t", "\r\n"),
    "headed pairs.txt": table([("parent", "child"), *PAIRS], "\t"),
    "two roots.txt": table([pair for pair in PAIRS if "life" not in pair], "\t"),
    "nested.yml": yaml.safe_dump(NESTED, sort_keys=False),
    "keys alone.yaml": "animal:\n mammal:\n  cat:\n  sea lion: ~\n bird: [émeu]\nplant:\n- tree: [oak, ash]",
    "key twice.yml": "animal: {mammal: [cat, sea lion]}\nanimal: {bird: [émeu]}\nplant: {tree: [oak, ash]}",
    "nested.json": "\ufeff" + json.dumps(NESTED),
    "named nodes.json": json.dumps(named(NESTED)),
    **{f"{key} nodes.json": json.dumps(named(NESTED, key)) for key in ("label", "title", "value")},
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
    assert Taxonomy.load(workbook(ROWS, merge=["B2:B3", "B5:B6"])).paths == PATHS
    assert Taxonomy.load(workbook([("parent", "child"), *PAIRS])).paths == PATHS
    with pytest.warns(UserWarning, match="only 'Sheet' is read"):
        assert Taxonomy.load(workbook(ROWS, before="Our survey")).paths == PATHS


def test_whole_numbers_in_a_workbook_are_names_without_a_decimal_point():
    rows = [("group", "class"), ("a", 1), ("a", 10.0), (5, "007"), (5, "NA"), (2, None)]
    assert Taxonomy.load(workbook(rows)).paths == (("a", "1"), ("a", "10"), ("5", "007"), ("5", "NA"), ("2",))


@pytest.mark.parametrize("cell", [1.10, datetime.datetime(2024, 3, 1), False, "#N/A", '=LOWER("Elm")'])
def test_a_name_that_a_spreadsheet_rewrote_or_lost_is_refused(cell):
    with pytest.raises(ValueError, match="tree.xlsx: .*plant > bush > #.*Type the name as text"):
        Taxonomy.load(workbook([*ROWS, ("plant", "bush", cell)]))
    beside = [(*HEADER, "notes"), *((*path, cell) for path in PATHS)]
    assert Taxonomy.load(workbook(beside)).paths == PATHS


def test_a_number_is_read_as_its_format_shows_it():
    book = openpyxl.load_workbook(workbook([("group", "class"), ("a", 7), ("a", 1.1), ("b", 12)]))
    book.active["B2"].number_format, book.active["B3"].number_format = "000", "0.00"
    book.save("tree.xlsx")
    assert Taxonomy.load("tree.xlsx").classes == ["007", "1.10", "12"]
    book.active["B4"].number_format = '"A"000'
    book.save("tree.xlsx")
    with pytest.raises(ValueError, match="B4"):
        Taxonomy.load("tree.xlsx")


def test_a_hidden_sheet_is_not_read():
    book = openpyxl.load_workbook(workbook(ROWS))
    old = book.create_sheet("Old", 0)
    for row in [("group", "class"), ("a", "x"), ("a", "y")]:
        old.append(row)
    old.sheet_state, book.active = "hidden", 1
    book.save("tree.xlsx")
    assert Taxonomy.load("tree.xlsx").paths == PATHS


def test_coco_categories_are_a_table():
    categories = [{"id": n, "name": p[2], "supercategory": p[1], "skeleton": []} for n, p in enumerate(PATHS)]
    coco = {"info": {"year": 2024}, "images": [{"id": 1, "file_name": "1.jpg"}], "categories": categories}
    assert load("coco.json", json.dumps(coco)).paths == tuple(path[1:] for path in PATHS)


def test_nodes_may_stand_under_one_key():
    tree = load("tree.json", json.dumps({"version": 1, "items": named(NESTED, "value")}))
    assert tree.cost_matrix().tolist() == COST


@pytest.mark.parametrize("label", ["", "100", "0.95/100"])
def test_newick_counts_edges_and_keeps_unnamed_clades_apart(label):
    tree = load("tree.tre", f"((a_b:9,c:0.1){label}:3,(d,e){label},f);")
    assert tree.classes == ["a_b", "c", "d", "e", "f"]
    assert tree.cost_matrix()[0].tolist() == [0, 2, 4, 4, 3]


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
        ("tree.csv", "parent,child\nz,\na,x\na,y", [("z",), ("a", "x"), ("a", "y")]),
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
        ("stone,flint\na,x\na,y", r"row 1 \(stone, flint\).*no class comes from it", "xy"),
    ],
)
def test_a_header_of_unknown_words_is_pointed_out(content, doubt, classes):
    with pytest.warns(UserWarning, match=doubt):
        assert load("tree.csv", content).classes == list(classes)


REFUSED = {
    "no header.csv": (table(PATHS), r"no header.*\(animal, mammal, cat\)"),
    "no header, numbered.csv": ("group1,class1\ngroup1,class2\ngroup2,class3", "no header"),
    "list.csv": ("cat\ndog\nowl", "no header, as row 1 .cat. holds names"),
    "binary.csv": (b"PK\x03\x04\x00\x00\x81", "not text"),
    "empty.csv": ("\n\n", "empty"),
    "header alone.csv": ("group,class\n", "at least two classes"),
    "one class.csv": ("group,class\nmammal,cat", r"at least two classes.*'cat'"),
    "one class.yml": ("mammal: [cat]", r"at least two classes.*'cat'"),
    "empty.yml": ("", "at least two classes"),
    "reversed.csv": (table([("l1", "l2", "l3"), *(path[::-1] for path in PATHS)]), '"l3 > l2 > l1"'),
    "reversed, short.csv": (
        "class,group,kingdom\ncat,mammal,animal\nowl,animal\nrock",
        "levels are in doubt",
    ),
    "gap.csv": ("l1,l2,l3\na,b,x\na,,y", "'a,,y' has a blank under 'l2'"),
    "blank group.csv": (CSV + ",,rock", "',,rock' has a blank under 'kingdom'"),
    "unquoted comma.csv": (CSV + "plant,tree,elm, wych", "'wych' has no heading"),
    "open quote.csv": (CSV + 'plant,tree,"elm\nplant,tree,fir', "quotation mark"),
    "line break.csv": (CSV + 'plant,tree,"elm\nplant,tree,fir"', "line break"),
    "letter case.csv": (CSV + "Plant,tree,elm", "'plant' and 'Plant' look like one"),
    "full stop.csv": (CSV + "plant,tree.,elm", "'tree' and 'tree.' look like one"),
    "letter case.txt": ("r a\nr b\nA x\nA y", "'A' has no parent, but 'a' has one"),
    "extra column.csv": (
        "group,class,colour\na,w,red\na,x,red\nb,y,tan\nb,z,red",
        "'colour' does not nest",
    ),
    "lost parent.csv": ("id,name,parent_id\n1,animal,\n2,cat,1\n3,dog,7", "no row has '7' under 'id'"),
    "two names.csv": ("id,parent,en,de\n5,,a,b\n6,5,c,d\n7,5,e,f", "set levels to .* one of en, de"),
    "twin nodes.csv": ("id,parent,name\n5,,a\n6,5,b\n7,5,b\n8,6,x\n9,7,y", "under 'a' have one name"),
    "hidden pairs.csv": ("group,class\na,x\na,y\nx,w\nx,z", "'x' is both a group and a class"),
    "pasted.csv": (f"```csv\n{CSV}```\n", "stray mark"),
    "ditto words.csv": (CSV.replace("plant,tree,ash", "ditto,'',ash"), "stray mark"),
    "ditto marks.csv": (CSV.replace("plant,tree,ash", "〃,〃,ash"), "stray mark"),
    "last blank.csv": ("group,class\nmammal,cat\nbird,owl\n,background", "has a blank under 'group'"),
    "misspelt group row.csv": (CSV + "Plant", "'plant' and 'Plant' look like one"),
    "own parent id.csv": ("id,parent_id,name\n5,5,a\n6,5,b\n7,5,c", "a form a cycle"),
    "nameless node.json": ('[{"label": null, "children": ["x", "y"]}]', "is empty"),
    "error.csv": (CSV + "plant,#N/A,elm", "#N/A"),
    "total.csv": ("group,class,count\na,x,1\na,y,2\nTotal,,3", "'Total'"),
    "ids before paths.txt": ("path\n1 - a\n2 - a > b\n3 - a > c\n4 - d > e", "ids"),
    "bare value.yml": ("bird: owl\npet: [cat]", "'bird > owl' ends in no list"),
    "open.nwk": ("((a,b),c;", "not one Newick tree"),
    "two trees.nwk": ("(a,b);(a,c);", "not one Newick tree"),
    "unnamed leaf.nwk": ("((a,),c);", "is empty"),
    "hidden pairs.yml": ("life: [animal, plant]\nanimal: [cat]\nplant: [oak]", "headed parent,child"),
    "cycle.txt": ("r x\nr y\na b\nb c\nc a", "b, c, a form a cycle"),
    "own parent.csv": ("parent,child\nfish,fish\nfish,eel", "fish form a cycle"),
    "two parents.txt": ("r a\nr b\na x\nb x", "'x' has two parents, 'a' and 'b'"),
    "spaces.txt": (table(PAIRS, " "), r"line 4 \(mammal sea lion\).*Put a tab"),
    "numbered list.txt": ("1 cat\n2 dog\n3 owl\n4 oak", "a list rather than"),
    "orphan.csv": ("parent,child\na,x\na,y\n,z", "'z' has no parent"),
    "class to group.yml": ("cat: mammal\nowl: bird", "'cat > mammal' ends in no list"),
    "no brackets.yml": ("mammal: cat, dog\nbird: [owl]", "cat, dog' ends in no list"),
    "no dashes.yml": ("mammal:\n  cat\n  dog\nbird: [owl]", "runs on from line 2"),
    "alias.yml": ("a: &same [x, y]\nb: *same", "line 2 has an alias"),
    "broken.yml": ("a: [x, y", "not valid YML"),
    "broken.json": ('{"a": ["x", "y",]}', "not valid JSON"),
    "other key.json": ('[{"name": "a", "items": ["x", "y"]}]', "'a' must list its members under"),
    "renamed.xlsx": (CSV, "not an .xlsx workbook"),
    "tree.xls": (CSV, "ends in one of .csv, .tsv, .txt, .xlsx"),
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
    "deep.nwk": (lambda: "(a," * 5000 + "b" + ")" * 5000, "64 levels"),
    "long.nwk": (lambda: "(" + "a," * 200_001 + "b);", "limit is 100,000 classes"),
    "long.json": (lambda: json.dumps([{"group": "a", "class": "b"}] * 200_002), "limit is 100,000 classes"),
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


def test_the_manual_shows_one_tree_in_four_forms():
    manual = (Path(__file__).parents[2] / "book/manual/taxonomies.md").read_text(encoding="utf-8")
    examples = re.findall(r"```(?:text|yaml)\n(.*?)```", manual, re.DOTALL)
    for name, example in zip(("tree.csv", "tree.txt", "tree.yml", "tree.nwk"), examples, strict=True):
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
    with pytest.raises(ValueError, match="levels are in doubt"):
        load("tree.csv", "scientific name,family,common name\n" + table(named))


def test_a_table_that_could_run_either_way_is_not_turned_round():
    with pytest.raises(ValueError, match="levels are in doubt"):
        load("tree.csv", "class,type\nmammal,cat\nbird,owl\n")


def test_a_row_that_reads_like_a_header_loses_no_class_above_it():
    with pytest.warns(UserWarning, match="row 1"):
        tree = load("tree.csv", "this,that\nroot,tip\nstem,bud\nroot,leaf\nstem,bark\n")
    assert tree.classes == ["tip", "bud", "leaf", "bark"]
