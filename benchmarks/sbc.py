"""Simulation-based calibration at length: python benchmarks/sbc.py [simulations]"""

import runpy
import sys
from pathlib import Path

sbc = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "sbc.py"))
n_simulations = int(sys.argv[1]) if len(sys.argv) > 1 else 1000

print(f"Least p-value of uniform ranks, over the checked parameters and {n_simulations:,} simulations")
for kind in sbc["KINDS"]:
    print(f"{kind:18}{sbc['least_p_value'](kind, n_simulations):.2g}", flush=True)
with sbc["wrong_likelihood"]():
    print(f"{'wrong likelihood':18}{sbc['least_p_value']('conjugate', n_simulations):.2g}")
