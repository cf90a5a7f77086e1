"""Make the package's extract of NAS-Bench-201: python benchmarks/nas_bench_201_extract.py nas-bench-201.csv.gz"""

import sys
import zipfile

import numpy as np
import pandas as pd

from moo_nas.data.networks import CELLS, CELLS_FILE, DEVICES, LATENCY_STEPS

table = pd.read_csv(sys.argv[1], dtype={"cell": str}).sort_values("cell")
table["c100_flops_m"] = table["c10_flops_m"] + 90 * 64 / 1e6
with zipfile.ZipFile(CELLS_FILE, "w") as archive:
    for (data_set, steps), short in zip(CELLS.items(), ("c10", "c100", "in16"), strict=True):
        columns = {"accuracy": table[f"{short}_val"] / 100 * steps}
        columns |= {cost: table[f"{short}_{cost}_m"] * 1e6 for cost in ("params", "flops")}
        for device in DEVICES:
            latency = table[f"{short}_latency_s"] * 1000 if device == "gpu" else table[f"{short}_{device}_latency"]
            columns[device] = np.log(latency * 1000) * LATENCY_STEPS
        for name, column in columns.items():
            entry = zipfile.ZipInfo(f"{data_set}/{name}.npy")
            entry.compress_type = zipfile.ZIP_LZMA
            with archive.open(entry, "w") as file:
                np.save(file, column.round().to_numpy("<u4").view(np.uint8).reshape(-1, 4).T.copy())
