"""The code in the manual runs and gives the output that is shown, and its links lead somewhere.

Blocks marked `python` or `shell` are run, and those marked `sh` are not. A `text` block straight after one is its
output, and an image straight after either is its figure.
`python tests/test_docs.py [PAGE ...]` writes both afresh. A new example starts with an empty `text` block.
"""

import contextlib
import io
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from PIL import Image

import bayesnb as nb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
LINES = r"(?:(?!```).*\n)*"
EXAMPLE = re.compile(
    rf"^```(?P<language>python|shell)\n(?P<code>{LINES})```\n"
    rf"(?:\n```text\n(?P<output>{LINES})```\n)?(?:\n!\[[^]]*\]\((?P<picture>.*)\))?",
    re.MULTILINE,
)
OPENING = re.compile(r"```(?:python|shell)")
DECIMAL = re.compile(r"-?\d+\.\d+")
WIDTH = 88


def text_of(page):
    return page.read_text(encoding="utf-8")


def show_notice(message, category, *_):
    stream = sys.stdout if issubclass(category, nb.Notice) else sys.stderr
    print(textwrap.fill(f"{category.__name__}: {message}", WIDTH), file=stream)


def run_in_shell(code):
    command = f'bayesnb() {{ {shlex.quote(sys.executable)} -m bayesnb.cli "$@"; }}'
    return subprocess.check_output(["bash", "-eo", "pipefail", "-c", f"{command}\n{code}"], encoding="utf-8")


def run(page):
    """Each example of a page, with its notices and what it printed. Its figure is open until the next one runs."""
    names = {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text_of(page)):
        with (
            contextlib.redirect_stdout(io.StringIO()) as printed,
            pd.option_context("display.width", WIDTH, "display.max_columns", None),
            warnings.catch_warnings(action="ignore" if example["output"] is None else "always", category=nb.Notice),
        ):
            warnings.showwarning = show_notice
            if example["language"] == "shell":
                print(run_in_shell(example["code"]), end="")
            else:
                exec(compile(example["code"], page.name, "exec"), names)
        yield example, "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        plt.close("all")


def places(decimal):
    return len(decimal.split(".")[1])


def agrees(shown, printed):
    """The words must be the same. Another machine may round a decimal the other way, or differ past nine places."""
    if DECIMAL.sub("#", shown).split() != DECIMAL.sub("#", printed).split():
        return False
    pairs = zip(DECIMAL.findall(shown), DECIMAL.findall(printed), strict=True)
    return all(abs(float(a) - float(b)) < 1.5 * 10 ** -min(max(places(a), places(b)), 9) for a, b in pairs)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if OPENING.search(text_of(page))], ids=lambda page: page.name)
def test_the_code_gives_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    n_run = 0
    for example, printed in run(page):
        n_run += 1
        assert agrees(example["output"] or "", printed), f"{example['code']}\nprints\n\n{printed}"
        assert plt.get_fignums() or not example["picture"]
    assert n_run == len(OPENING.findall(text_of(page)))


@pytest.mark.parametrize(
    ("printed", "expected"),
    [("a  0.26 3", True), ("a 0.27 3", False), ("a -0.25 3", False), ("b 0.25 3", False), ("a 0.25 4", False)],
)
def test_an_output_may_differ_only_by_rounding(printed, expected):
    assert agrees("a 0.25 3", printed) is expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_picture_is_drawn_by_an_example():
    examples = [(page, example) for page in PAGES for example in EXAMPLE.finditer(text_of(page))]
    drawn = {page.parent / example["picture"] for page, example in examples if example["picture"]}
    assert drawn == set((ROOT / "docs" / "pictures").iterdir())


def test_the_api_page_names_everything_public():
    page = text_of(ROOT / "docs" / "api.md")
    members = {
        name
        for estimator in (nb.NaiveBayes, nb.CalibratedNaiveBayes)
        for base in estimator.__mro__
        if base.__module__.startswith("bayesnb")
        for name in vars(base)
        if not name.startswith(("_", "set_"))
    }
    assert [name for name in [*nb.__all__, *members] if not re.search(rf"\b{name}\b", page)] == []


def test_the_reference_has_an_entry_for_everything_public():
    reference = "".join(map(text_of, (ROOT / "docs" / "reference").glob("*.rst")))
    assert set(nb.__all__) <= set(re.findall(r"^\.\. auto\w+:: bayesnb\.(\w+)", reference, re.MULTILINE))


def rewrite(page):
    text, pieces, end = text_of(page), [], 0
    for example, printed in run(page):
        if example["output"] is not None:
            pieces += [text[end : example.start("output")], printed]
            end = example.end("output")
        if example["picture"]:
            plt.savefig(png := io.BytesIO(), dpi=100)
            small = Image.open(png).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            small.save(page.parent / example["picture"], optimize=True)
    page.write_text("".join([*pieces, text[end:]]), encoding="utf-8")


if __name__ == "__main__":
    plt.switch_backend("agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            rewrite(page)
