"""Builds the manual as a site, without the network: `sphinx-build -W docs docs/_build`."""

import re
from importlib.metadata import version as installed_version
from pathlib import Path

project = "bayesnb"
release = installed_version(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3

default_role = "literal"  # Docstrings put code between single backticks.
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
napoleon_google_docstring = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "bayesnb"
html_show_copyright = False
html_copy_source = False
html_static_path = ["static"]
html_css_files = ["manual.css"]

ROOT = Path(__file__).parents[1]
# These pages only point to a file outside docs/. The site shows that file in their place.
ELSEWHERE = {"changelog": "CHANGELOG.md", "credits": "bayesnb/data/bundled/README.md"}


def adapt_for_site(app, name, source):
    """The pages are written to be read in the repository, which has more files than the site and no sidebar."""
    text = source[0]
    if name in ELSEWHERE:
        text = (ROOT / ELSEWHERE[name]).read_text(encoding="utf-8").replace("](docs/", "](")
        text = text.replace(f"]({ELSEWHERE['credits']})", "](credits.md)")
    text = re.sub(r"<!-- site only\n(.*?)-->", r"\1", text, flags=re.DOTALL)
    source[0] = re.sub(r"\[([^]]+)\]\(\.\./(notebooks)\)", r"\1 (in the repository's `\2/` folder)", text)


def setup(app):
    app.connect("source-read", adapt_for_site)
