"""Builds the manual as a site, without the network: `sphinx-build -W docs docs/_build`."""

import re
from importlib.metadata import version as installed_version
from pathlib import Path

project = "bayesnb"
release = installed_version(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_heading_anchors = 4

default_role = "literal"  # Docstrings put code between single backticks.
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
napoleon_google_docstring = False
napoleon_attr_annotations = False
napoleon_use_param = False  # Parameters that share a description keep one entry.
smartquotes_action = "De"  # Quoted options must stay fit to paste.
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


def skip_foreign(app, what, name, member, skip, options):
    """scikit-learn adds methods to every estimator, and their docstrings link into its own manual."""
    function = getattr(member, "fget", member)
    return True if str(getattr(function, "__module__", "")).startswith("sklearn") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("source-read", adapt_for_site)
