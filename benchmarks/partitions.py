"""A full posterior of many mixed rows in Parquet, on Dask workers of 1 GB each.

python benchmarks/partitions.py [--rows 10000000]   # needs about 90 bytes of temporary disk for each row
"""

import argparse
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster
from workloads import mixed_frame

import bayesnb as nb
from bayesnb.distributed import read_parquet_folder

ROWS_PER_FILE = 500_000


def peak_memory():
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    n_files = parser.parse_args().rows // ROWS_PER_FILE
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(n_files):
            X, y = mixed_frame(ROWS_PER_FILE, seed)
            X.assign(y=y).to_parquet(Path(folder, f"{seed:05}.parquet"), use_dictionary=list(X)[:10])
        for workers in (1, 2):
            options = {"threads_per_worker": 1, "memory_limit": "1GB", "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
                began = time.perf_counter()
                model = nb.NaiveBayes("nuts", random_state=0).fit(*read_parquet_folder(folder, "y"))
                seconds, peak = time.perf_counter() - began, max(client.run(peak_memory).values())
            rows, run = model._fit.joint.tally.class_counts.sum(), model.diagnostics_
            print(
                f"{workers} workers: {rows:,.0f} rows in {seconds:.0f} s, {rows / seconds:,.0f} rows/s, "
                f"peak worker memory {peak / 1e6:.0f} MB. NUTS took {run.seconds:.1f} s of that: "
                f"R-hat {run.r_hat:.3f}, ESS {run.ess:,.0f}, {run.divergences} divergences.",
                flush=True,
            )


if __name__ == "__main__":
    main()
