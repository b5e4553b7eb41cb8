"""Held-out log loss with fixed, chosen and learned smoothing: python benchmarks/smoothing.py TABLE TARGET"""

import sys

import numpyro.distributions as dist

import bayesnb as nb

path, target = sys.argv[1:]
X = nb.read_table(path, target)
y = X.pop(target)
for name, method, family in [
    ("the default", "exact", nb.Categorical()),
    ("concentration 2", "exact", nb.Categorical(concentration=2)),
    ("concentration='auto'", "exact", nb.Categorical(concentration="auto")),
    ("learned concentration and base", "nuts", nb.Categorical(concentration=dist.LogNormal(0, 1), base="learned")),
]:
    result = nb.compare(X, y, methods=[method], features=family)
    print(name, result.formatted().loc[[method]].to_string(), *result.remarks(), "", sep="\n", flush=True)
