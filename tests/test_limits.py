"""Each limit refuses before it allocates: these run in a process that cannot hold what is asked for."""

import subprocess
import sys

import pytest

SCRIPT = """
import gzip, resource, sys, warnings
import numpy as np
from scipy import sparse
import bayesnb as nb

warnings.simplefilter("ignore")
X, y = nb.datasets.load_penguins()
penguins, many = nb.NaiveBayes().fit(X, y), X.iloc[np.arange(200_000) % len(X)]
classes, names = np.arange(60_000) % 6_000, np.arange(60_000).astype(str)
words = nb.NaiveBayes().fit(sparse.eye_array(30_000, format="csr"), np.arange(30_000) % 2)
with gzip.open("bomb.csv.gz", "wb", compresslevel=1) as file:
    for _ in range(2100):
        file.write(b"a,b\\n" * 2**18)
with open("wide.csv", "w") as file:
    file.write((",".join(names[:30_000]) + "\\n") * 2)

held = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (held + 2**30,) * 2)
for name, call in {
    "classes": lambda: nb.NaiveBayes().fit(np.zeros((60_000, 1)), names),
    "levels": lambda: nb.NaiveBayes(features="categorical").fit(names[:, None], classes),
    "words": lambda: nb.NaiveBayes().fit(sparse.eye_array(4, 10**9, format="csr"), list("ABAB")),
    "columns": lambda: nb.NaiveBayes(features="gaussian").fit(sparse.eye_array(60_000, format="csr"), classes),
    "nuts": lambda: nb.NaiveBayes("nuts", draws=10**8).fit(X, y),
    "draws": lambda: nb.NaiveBayes(draws=10**9).fit(X, y).to_arviz(),
    "sample_proba": lambda: penguins.sample_proba(many),
    "log likelihood": lambda: penguins.to_arviz(many, y.loc[many.index]),
    "explain": lambda: words.explain(sparse.eye_array(30_000, format="csr")),
    "sample": lambda: penguins.sample(10**9),
    "file size": lambda: nb.read_table("bomb.csv.gz"),
    "file columns": lambda: nb.read_table("wide.csv"),
}.items():
    try:
        call()
        print(name, "was not refused")
    except nb.InputError as error:
        print(name, "refused" if "limit" in str(error) else error)
    except MemoryError:
        print(name, "ran out of memory")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_every_limit_refuses_under_a_cap_on_memory(tmp_path):
    run = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, check=False)
    lines = run.stdout.splitlines()
    assert len(lines) == 12, run.stderr
    assert [line for line in lines if not line.endswith(" refused") or "not" in line] == []
