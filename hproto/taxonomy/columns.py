"""A table's column: what its heading says that it holds, and how it nests in another."""

import re

RANKS = ("domain", "kingdom", "phylum", "class", "order", "family", "tribe", "genus", "species")
PREFIXES = ("super", "", "sub", "infra")
RANK = rf"(?:taxon )?({'|'.join(PREFIXES)}) ?({'|'.join(RANKS)})(?: name)?"
KINDS = {
    "class": r"((sub|fine )?(class|label)|folder|product|item|model)(e?s| name)?|leaf|fine|breeds?|digits?"
    r"|(common |scientific |vernacular |fine )?names?|variety|variant|(taxon )?species( name)?",
    "group": r"((super|sub|coarse|top|main|parent)? ?(group|categor(y|ie)|class|label|famil(y|ie)|order|type)"
    rf"|level|lvl|l|tier|rank|(grand)?parent|child)(e?s| name)?|coarse( name)?|root|brand|make|department"
    rf"|manufacturer|{RANK}",
    "id": r"(.* )?(id|index|idx|no|nr|number|code|key|row)|pid|parentid|#|unnamed",
    "remark": r"(.* )?(notes?|comments?|remarks?|description|count|total|images?|photos?|samples|url|date"
    r"|file ?(name)?|path|split|taxon rank|iconic taxon name)|n",
    "attribute": r"colou?r|size|annotator|author|photographer|.* by",
}
LEVELS, ASIDES = ("class", "group"), ("id", "remark")
PATH_MARK = re.compile(r"\s+>\s+|(?<=\w\w)>(?=[^\W\d])")
IMAGE_FILE = re.compile(r"(?i).+\.(jpe?g|png|gif|bmp|tiff?|webp|hei[cf])")
DASH = re.compile(r"[-–—?]+")
NO_VALUE = re.compile(
    rf"NA|N/A|n/a|NULL|{DASH.pattern}"
)  # What programs and people write in place of a blank.
QUOTED = re.compile(r"'.+'|\".+\"|‘.+’|“.+”")
CATCH_ALL = re.compile(r"(?i)others?$|misc|unknown")  # Names that any group may have below it.


class Column:
    """A heading and its cells. Its kind is one of ``KINDS``, or unknown. Paths such as ``A > B`` group."""

    def __init__(self, heading: str, cells: tuple[str, ...] = ()) -> None:
        self.heading, self.cells, self.values = heading, cells, set(cells) - {""}
        self.size = len(self.values)
        # Level_1, classID and Name (str) become level, class id and name. WordNet's n01440764 stays whole.
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*\)", " ", heading).lower()
        self.words = " ".join(re.findall(r"^\w?\d\d+$|^#$|[^\W\d_]+", spaced))
        self.kind = next((kind for kind in KINDS if re.fullmatch(KINDS[kind], self.words)), "unknown")
        rank = re.fullmatch(RANK, self.words)
        self.rank: tuple[int, ...] = (RANKS.index(rank[2]), PREFIXES.index(rank[1])) if rank else ()
        self.has_paths = 4 * sum(bool(PATH_MARK.search(value)) for value in self.values) > self.size
        if self.has_paths and (self.kind == "unknown" or self.words.endswith("path")):
            self.kind = "group"
        if self.values and all(map(IMAGE_FILE.fullmatch, self.values)):
            self.kind = "remark"
        self.is_numeric = bool(self.values) and all(re.fullmatch(r"-?[\d.]+", cell) for cell in self.values)

    def divides(self, *others: "Column") -> bool:
        """Whether it tells apart rows that are alike in the other columns."""
        rows = set(zip(self.cells, *(other.cells for other in others), strict=True))
        return len(rows) > len({row[1:] for row in rows})

    def mirrors(self, other: "Column") -> bool:
        """Whether both columns group the rows in the same way, as a name and its id do."""
        return self.size == other.size and not self.divides(other) and not other.divides(self)

    def shared_names(self, upper: "Column") -> dict[str, tuple[str, str]]:
        """Its names that stand under several names of ``upper``, each with two of those."""
        parents: dict[str, str] = {}
        shared: dict[str, tuple[str, str]] = {}
        for name, parent in filter(all, zip(self.cells, upper.cells, strict=True)):
            is_second_parent = parents.setdefault(name, parent) != parent
            if is_second_parent and not (CATCH_ALL.match(name) or NO_VALUE.fullmatch(name)):
                shared.setdefault(name, (parents[name], parent))
        return shared

    def cuts_across(self, upper: "Column") -> bool:
        """Whether half of its names, or the names of most rows, stand under several names of ``upper``."""
        shared = self.shared_names(upper)
        shared_rows = sum(cell in shared for cell in self.cells)
        return bool(shared) and (2 * len(shared) >= self.size or 2 * shared_rows > len(self.cells))

    def unquoted(self) -> "Column":
        """Itself, or its names without their quotes if every one has them, as MATLAB leaves them."""
        if self.values and all(map(QUOTED.fullmatch, self.values)):
            return Column(self.heading, tuple(cell[1:-1].strip() for cell in self.cells))
        return self

    def other_path_mark(self) -> str:
        """The mark other than ``>``, if any, that seems to join levels, as in ``animal/bird/owl``."""
        for mark in ("/", "\\", "|", ";", "::", "→", "»"):
            tops = [value.split(mark)[0] for value in self.values if mark in value]
            most_share_tops = 2 * len(tops) >= self.size and len(set(tops)) < len(tops)
            if not self.has_paths and (most_share_tops or len(tops) == self.size > 1):
                return mark
        return ""
