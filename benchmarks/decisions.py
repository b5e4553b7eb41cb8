"""The figures of docs/decisions.md. Each table is a CSV, as PATH:TARGET or as PATH if the target is last.

python benchmarks/decisions.py coverage
python benchmarks/decisions.py card credit_g.csv heart_cleveland.csv
python benchmarks/decisions.py findings soybean.csv
python benchmarks/decisions.py check credit_g.csv adult.csv
python benchmarks/decisions.py time adult.csv sms_spam.csv:label
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from analysis import seconds
from sklearn.model_selection import StratifiedKFold

import bayesnb as nb

RNG = np.random.default_rng(0)
ADDITIVE = {"plain": nb.NaiveBayes, "calibrated": partial(nb.CalibratedNaiveBayes, pairs=0)}


def read(given):
    path, _, target = given.partition(":")
    X = pd.read_csv(path, keep_default_na=False, na_values=[""])
    y = X.pop(target or X.columns[-1])
    return X, y


def coverage():
    """Of 90% intervals, where 90 of 300 rows have the outcome and each class's level probabilities are Dirichlet(2)."""
    y = np.arange(300) < 90
    for name, estimator in ADDITIVE.items():
        for n_levels in 2, 5:
            covered = []
            for _ in range(1000 if name == "plain" else 300):
                ill, well = RNG.dirichlet([2] * n_levels, 2)
                x = np.where(y, RNG.choice(n_levels, len(y), p=ill), RNG.choice(n_levels, len(y), p=well))
                table = estimator().fit(pd.DataFrame({"x": x.astype(str)}).add("!"), y).likelihood_ratios()
                true = (ill / well)[[int(value[0]) for value in table["value"]]]
                covered += list((table["lower"] < true) & (true < table["upper"]))
            print(f"{name}, {n_levels} levels: {np.mean(covered):.1%}")


def card(X, y):
    for name, estimator in ADDITIVE.items():
        model = estimator().fit(X, y)
        made, total = model.scorecard(), pd.Series(0, X.index)
        for column, lines in made.points.groupby("column"):
            x, points = X[column], pd.Series(0, X.index)
            for value, own in zip(lines["value"][::-1], lines["points"][::-1], strict=True):
                is_range = isinstance(value, pd.Interval)
                points[
                    x.between(value.left, value.right, "left")
                    if is_range
                    else x.astype(object).fillna("(missing)") == value
                ] = own
            total += points
        risk = np.interp(total, made.risks["points"], made.risks["probability"])
        gap = abs(risk - model.predict_proba(X)[:, list(model.classes_).index(made.outcome)])
        print(f"{name}: {np.mean(gap <= 0.02):.1%} of rows within 0.02, with {len(made.points)} lines")


def findings(X, y):
    """Held-out log loss as findings are revealed one by one. A finding that a row lacks is asked for in vain."""
    losses = {"by value": [], "at random": []}
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        model, whole = nb.NaiveBayes().fit(X.iloc[train], y.iloc[train]), X.iloc[test]
        truth = y.iloc[test].to_numpy()[:, None] == model.classes_
        for order, curves in losses.items():
            asked, curve = np.zeros(whole.shape, bool), []
            for _ in X:
                gains = model.value_of_information(whole.where(asked)).reindex(columns=X.columns).fillna(0).to_numpy()
                gains = gains if order == "by value" else RNG.random(asked.shape)
                asked[np.arange(len(test)), np.where(asked, -1, gains).argmax(axis=1)] = True
                curve.append(-model.predict_log_proba(whole.where(asked))[truth].mean())
            curves.append(curve)
    for target in 1.5, 1.0, 0.75, 0.5:
        needed = {order: np.flatnonzero(np.mean(curves, axis=0) <= target)[:1] + 1 for order, curves in losses.items()}
        print(f"findings for a log loss of {target}: {needed}")


def spoilt(x):
    yield "gone missing", x.where(x != x)
    if x.dtype.kind in "if" and x.nunique() > 10:
        yield from (("other units", x * factor) for factor in (2.54, 1 / 12, 1000))
    else:
        yield "recoded", pd.Series(x.factorize(sort=True)[0] + 101, x.index).where(x.notna())


def check(X, y, splits=10):
    """Half of the rows train, up to 3,000, and batches are drawn from the other half."""
    records = []
    for name, estimator in ADDITIVE.items():
        for _ in range(splits):
            train, rest = np.array_split(RNG.permutation(len(X)), 2)
            model = estimator().fit(X.iloc[train[:3000]], y.iloc[train[:3000]])
            for size in 1, 10, 30, 100, len(rest):
                for _ in range(5 if size < len(rest) else 1):
                    batch = X.iloc[RNG.choice(rest, min(size, len(rest)), replace=False)]
                    records.append((name, "alike", size, model.check(batch)["suspect"].any()))
                used = [column for column, family in model.features_.items() if family != "drop"]
                for column in RNG.choice(used, min(len(used), 4), replace=False).tolist():
                    for fault, x in spoilt(X[column]):
                        is_flagged = model.check(batch.assign(**{column: x}))["suspect"][column]
                        records.append((name, fault, size, is_flagged))
    table = pd.DataFrame(records, columns=["model", "batch", "rows", "flagged"])
    print(table.pivot_table("flagged", ["batch", "model"], "rows").round(2).to_string())


def time(X, y):
    """Each call as a multiple of `predict_proba` on all the rows. Draws are made afresh for each run."""
    first, second = y.drop_duplicates()[:2]
    amount, gappy = RNG.uniform(1, 9, len(X)), X.mask(RNG.random(X.shape) < 0.3)
    explained = X if X.shape[1] > 1 else X[:1000]
    calls = {
        "likelihood_ratios": lambda model: model.likelihood_ratios(),
        "scorecard": lambda model: model.scorecard(),
        "with_class_prior": lambda model: model.with_class_prior("uniform"),
        "predict with costs by row": lambda model: model.predict(X, {first: amount, (first, "?"): 1, (second, "?"): 1}),
        # An explanation has a term for each word, so that of all the texts would pass the limit of 2 GiB.
        f"explain with intervals, {len(explained):,} rows": lambda model: model.explain(explained, prob=0.9),
        "evaluate": lambda model: nb.evaluate(model, X, y),
        "check": lambda model: model.check(X),
        "score_samples": lambda model: model.score_samples(X),
        "value_of_information, 30% gaps": lambda model: model.value_of_information(gappy),
    }
    for model in nb.NaiveBayes().fit(X, y), nb.CalibratedNaiveBayes().fit(X, y):
        unit = seconds(partial(model.predict_proba, X), 5)
        print(f"{type(model).__name__}: predict_proba takes {unit * 1e3:.1f} ms")
        for name, call in calls.items():
            try:
                # A model with another prior shares no draws with the first.
                taken = seconds(lambda call=call, model=model: call(model.with_class_prior("uniform")), 3)
            except AttributeError:
                continue
            print(f"  {name:<38}{taken * 1e3:8.1f} ms{taken / unit:7.1f} predictions", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["coverage", "card", "findings", "check", "time"])
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", nb.Notice)
    if arguments.what == "coverage":
        coverage()
    for given in arguments.tables:
        print(given)
        globals()[arguments.what](*read(given))


if __name__ == "__main__":
    main()
