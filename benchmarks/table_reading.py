"""Seconds and peak memory from a CSV file to encoded training features, beside pandas and scikit-learn.

Each figure comes from a fresh process, after its imports. Run: python benchmarks/table_reading.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder

from moo_nas.data.splits import split
from moo_nas.data.tables.encoder import Encoder
from moo_nas.data.tables.labelled import load_labelled
from moo_nas.data.tables.options import TableOptions


def write(path, rows):
    """Eighteen columns of numbers at full precision, one of them with gaps, and two of text."""
    random = np.random.default_rng(0)
    columns = {f"x{index}": random.normal(size=int(rows)) for index in range(18)}
    columns["x0"] = pa.array(columns["x0"], mask=columns["x1"] > 1)
    columns["city"] = random.choice(["Lima", "Oslo", "Pune", "Rome"], int(rows))
    columns["sex"] = random.choice(["f", "m"], int(rows))
    columns["outcome"] = np.where(columns["x2"] > 1.5, "sick", "well")
    pa.csv.write_csv(pa.table(columns), path)


def ours(path):
    table = load_labelled(path, TableOptions(target="outcome", positive="sick"))
    train, test = split(table.positive, (1, 1), seed=1)
    encoder = Encoder.fit(table.frame, train)
    return encoder.transform(table.frame, train), encoder.transform(table.frame, test)


def peers(path):
    frame = pd.read_csv(path)
    train, test = train_test_split(frame, test_size=0.5, stratify=frame.pop("outcome") == "sick")
    encoder = make_column_transformer(
        (OneHotEncoder(drop="if_binary", sparse_output=False), ["city", "sex"]),
        remainder=SimpleImputer(strategy="median", add_indicator=True),
    )
    return encoder.fit_transform(train), encoder.transform(test)


def measure(reader, path):
    wall, cpu = time.perf_counter(), time.process_time()
    train, _ = {"moo-nas": ours, "pandas+sklearn": peers}[reader](path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{reader:15} {2 * len(train):>9,} rows  {wall:5.2f} s  ({cpu:5.2f} s CPU)  {peak:.2f} GB peak")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        {"write": write, "measure": measure}[sys.argv[1]](*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            file = str(Path(folder, "table.csv"))
            for count in ("100000", "1000000"):
                subprocess.run([sys.executable, __file__, "write", file, count], check=True)
                for name in ("moo-nas", "pandas+sklearn"):
                    subprocess.run([sys.executable, __file__, "measure", name, file], check=True)
