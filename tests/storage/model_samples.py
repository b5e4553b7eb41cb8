"""The model files that are kept of each format version.

Run this file once when the version is raised. Files of earlier versions must never be written again.
"""

import json
import sys
from pathlib import Path

import bayesnb as nb
from bayesnb.storage import FORMAT_VERSION

FOLDER = Path(__file__).parent / "samples"


def write_samples():
    import numpyro.distributions as dist
    from cases import MIXED, MIXED_FEATURES, Y

    stated = MIXED_FEATURES | {"nests": nb.Poisson(prior={"rate": dist.HalfNormal(5.0)})}
    models = {
        "exact": nb.NaiveBayes(features=MIXED_FEATURES),
        "map": nb.NaiveBayes("map", features=stated),
        "nuts": nb.NaiveBayes("nuts", features=MIXED_FEATURES, draws=20, chains=2),
        "calibrated": nb.CalibratedNaiveBayes(features={"note": "text"}),
    }
    folder = FOLDER / f"version-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    rows, expected = MIXED.head(4), {}
    for name, model in models.items():
        model.set_params(random_state=0).fit(MIXED, Y).save(folder / f"{name}.bnb")
        expected[name] = model.predict_proba(rows).tolist()
    cells = rows.astype(object).where(rows.notna(), None).to_dict("list")
    (folder / "expected.json").write_text(json.dumps({"rows": cells, "proba": expected}) + "\n")


if __name__ == "__main__":
    sys.path.insert(0, str(FOLDER.parents[1]))
    write_samples()
