"""A Sphinx extension that mends the theme's pages: where links land, tall tables, and the phone's drawers."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx_exercise.nodes import is_extension_node

from book.extensions.plain import ROOT

SCRIPTS = ("drawers.js", "landing.js", "tables.js")
TABLE_STYLE = ROOT / "hproto" / "reporting" / "table.css"


def name_contents(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """sphinx-exercise gives the contents of all exercises one id, and those of all solutions another."""
    for section in doctree.findall(nodes.section):
        if is_extension_node(section.parent):
            section["ids"] = [f"{section.parent['label']}-content"]


def add_table_style(app: Sphinx, config: Config) -> None:
    """hproto's own tables bring this style with them. The other tables share its frame."""
    config.html_static_path.append(str(TABLE_STYLE))
    app.add_css_file(TABLE_STYLE.name)


def setup(app: Sphinx) -> dict[str, bool]:
    """Add the scripts and the style to every page."""
    for script in SCRIPTS:
        app.add_js_file(script)
    app.connect("config-inited", add_table_style)
    app.connect("doctree-resolved", name_contents)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
