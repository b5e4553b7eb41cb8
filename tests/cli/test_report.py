import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import bayesnb as nb

CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
SCRIPT = "<script>document.title='ran'</script>"
# The report allows no script, so a page around it says what the browser made of it.
PROBE = """<iframe src="report.html" onload="
    const page = this.contentDocument, images = [...page.images];
    document.body.textContent = `scripts ${page.scripts.length}; drawn ${images.filter(i => i.naturalWidth).length}`
        + ` of ${images.length}; title ${page.title}; text ${page.body.textContent}`;
"></iframe>"""


def text_of(page):
    return html.unescape(re.sub(r"<[^>]*>", "", page))


def test_by_default_it_quotes_and_describes_the_calibrated_model(run, pets):
    Path("c.yaml").write_text("data: {path: pets.csv, target: kind}\nevaluation: {methods: [exact], folds: 3}")
    run("report c.yaml")
    page, table = Path("report.html").read_text(), nb.compare(*pets, methods=["calibrated"], cv=3).table
    assert f"(calibrated) was right {table.loc['calibrated', 'accuracy']:.0%} of the time" in page
    assert "adds to the score" in page
    assert "The parameters" not in page
    assert "not available" not in page


def test_the_figures_are_the_comparison_s(run, pets):
    Path("c.yaml").write_text("data: {path: pets.csv, target: kind}\nevaluation: {methods: [exact], folds: 3}")
    run("report c.yaml --method mle --drop legs --drop tame")
    page, table = (
        Path("report.html").read_text(),
        nb.compare(pets[0].drop(columns=["legs", "tame"]), pets[1], methods=["mle"], cv=3).table,
    )
    assert f"(mle) was right {table.loc['mle', 'accuracy']:.0%} of the time" in page
    assert "region with code" in page
    assert "'code' has '007' in row 2" in text_of(page)
    assert "not available" not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize(
    ("model", "own"), [("plain", '"><img src=x>'), ("calibrated", "How much each column or pair moves the scores")]
)
def test_in_a_browser_cells_stay_text(run, penguins, tmp_path, model, own):
    X, y = penguins
    X = X.rename(columns={"flipper_length_mm": SCRIPT, "island": "$x^{$ 島\x1b"}).replace({"Dream": '"><img src=x>'})
    X.assign(**{"</title>": y.replace({"Adelie": SCRIPT, "Gentoo": "=1+1"})}).to_csv("odd.csv", index=False)
    assert "Warning" not in run(f"report odd.csv --target </title> --{model} --folds 2").err
    Path("probe.html").write_text(PROBE)
    options = [f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files", "--dump-dom"]
    command = ["chromium", *CHROMIUM_FLAGS, *options, (tmp_path / "probe.html").as_uri()]
    seen = text_of(subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout)
    assert re.match(r"scripts 0; drawn ([5-9]|1\d) of \1; title Predicting </title> in odd.csv;", seen)
    for expected in (f"{SCRIPT} (152)", "=1+1 (124)", own, r"$x^{$ 島\x1b", "the worst of 2 folds"):
        assert expected in seen
    assert "not available" not in seen
