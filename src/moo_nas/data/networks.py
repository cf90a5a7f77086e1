"""Published tables of trained networks, each with the grammar whose sentences are its keys."""

import csv
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from moo_nas.core.errors import notices, unknown
from moo_nas.data.files import damaged, published_text, reading
from moo_nas.data.fingerprint import fingerprint

GRAMMAR_A = """
<network> ::= (((conv*<count>)<norm><pool>)*<count>)fc*<dense>*<units>*lr-<rate>
<count>   ::= 1 | 2 | 3
<norm>    ::= bnorm- | ""
<pool>    ::= "" | pool- | pool-dropout
<dense>   ::= 0 | 1 | 2
<units>   ::= 64 | 128 | 256 | 512
<rate>    ::= 0.1 | 0.01 | 0.001 | 0.0001
"""

GRAMMAR_B = """
<network> ::= <blocks><convs><pool>(Flatten),<head>(Lr <rate>)
<blocks>  ::= 1 | 2 | 3
<convs>   ::= <conv> | <conv><conv> | <conv><conv><conv>
<conv>    ::= (Conv BNorm), | (Conv),
<pool>    ::= "" | (MaxPool), | (MaxPool Dropout),
<head>    ::= "" | (Fc <dense> <units><dropout>),
<dense>   ::= 1 | 2
<units>   ::= 64 | 128 | 256 | 512
<dropout> ::= " Dropout" | ""
<rate>    ::= 0.01 | 0.001 | 0.0001
"""

GRAMMAR_MACRO = """
<network> ::= <layer><layer><layer><layer><layer><layer><layer><layer>
<layer>   ::= 0 | 1 | 2  # identity; a 3x3 block of expansion 3; a 5x5 block of expansion 6
"""

GRAMMAR_CELL = """
<cell> ::= "|"<op>"~0|+|"<op>"~0|"<op>"~1|+|"<op>"~0|"<op>"~1|"<op>"~2|"
<op>   ::= none | skip_connect | nor_conv_1x1 | nor_conv_3x3 | avg_pool_3x3
"""
"""NAS-Bench-201's own notation. Each of three nodes sums an operation on every earlier node, whose number follows ~."""

CELLS_FILE = Path(__file__).with_name("nas-bench-201") / "cells.npz"
"""Whole numbers for each data set and measure, in the order of the grammar. Each has a row for each of its four
bytes, which compresses well."""

CELLS = {"cifar10": 150_000, "cifar100": 60_000, "imagenet16-120": 36_000}
"""Its data sets, with the number that stands for an accuracy of 1."""

DEVICES = ("edgegpu", "raspi4", "pixel3", "gpu")
LATENCY_STEPS = 2000
"""It holds the logarithm of a thousand times the latency, in these steps."""

Row = tuple[str, tuple[float, ...]]


def _csv_rows(text: str) -> Iterator[Row]:
    for row in csv.DictReader(text.splitlines(), restval=""):
        yield row["phenotype"], (float(row["accuracy"]), float(row["f1_score"]))


def _dump_rows(text: str) -> Iterator[Row]:
    for fields in (record["fields"] for record in json.loads(text)):
        yield fields["phenotype"], (float(fields["accuracy"]), float(fields["f1_score"]))


def _macro_rows(text: str) -> Iterator[Row]:
    for layers, row in json.loads(text).items():
        yield layers, (row["mean_acc"] / 100, float(row["params"]), float(row["flops"]))


@dataclass(frozen=True)
class _Published:
    rows: Callable[[str], Iterator[Row]]
    measures: tuple[str, ...]
    grammar: str
    size: int


TABLES = {
    "ge-cnn-cifar10": _Published(_csv_rows, ("accuracy", "f1_score"), GRAMMAR_A, 2482),
    "ge-cnn-pathmnist": _Published(_dump_rows, ("accuracy", "f1_score"), GRAMMAR_B, 2297),
    "nas-bench-macro": _Published(_macro_rows, ("accuracy", "params", "flops"), GRAMMAR_MACRO, 6561),
}


@dataclass(frozen=True, eq=False)
class NetworkTable:
    """`scores` has the `measures` of each network, by `key`. Accuracies are fractions."""

    grammar: str
    measures: tuple[str, ...]
    scores: dict[str, tuple[float, ...]]

    @property
    def fingerprint(self) -> str:
        """A digest of the networks and their scores."""
        return fingerprint(np.array(list(self.scores)), np.array(list(self.scores.values())))


def key(sentence: str) -> str:
    """Without spaces, which the tables do not write consistently."""
    return "".join(sentence.split())


def load_networks(name: str, data: str | Path | None = None) -> NetworkTable:
    """A table from the file or folder `data`, or else from the cache. Repeated trainings are averaged."""
    if name not in TABLES:
        raise unknown("table of networks", name, TABLES)
    table, expected = TABLES[name], f"the table of {name}"
    [(source, text)] = published_text(name, data).items()
    trainings = defaultdict(list)
    with reading(source, expected):
        try:
            for sentence, values in table.rows(text):
                trainings[key(sentence)].append(values)
        except (TypeError, AttributeError, csv.Error) as error:
            raise damaged(source, expected) from error
    if len(trainings) < table.size:
        if not trainings or not text.endswith(("\n", "]", "}")):
            raise damaged(source, expected)
        notices.warning(f"{source} has {len(trainings):,} networks; the full {name} has {table.size:,}.")
    scores = {network: tuple(map(fmean, zip(*trainings[network], strict=True))) for network in sorted(trainings)}
    return NetworkTable(table.grammar, table.measures, scores)


def load_cells(data_set: str, device: str) -> NetworkTable:
    """NAS-Bench-201 on one of `CELLS`, with the latency on one of `DEVICES`."""
    with np.load(CELLS_FILE) as file:
        accuracy, params, flops, latency = (
            256.0 ** np.arange(4) @ file[f"{data_set}/{name}"] for name in ("accuracy", "params", "flops", device)
        )
    latency = np.round(np.exp(latency / LATENCY_STEPS) / 1000, 7)
    rows = np.column_stack([accuracy / CELLS[data_set], params, flops, latency]).tolist()
    operations = GRAMMAR_CELL.split("::=")[-1].replace("|", " ").split()
    cells = itertools.starmap("|{}~0|+|{}~0|{}~1|+|{}~0|{}~1|{}~2|".format, itertools.product(operations, repeat=6))
    scores = dict(zip(cells, map(tuple, rows), strict=True))
    return NetworkTable(GRAMMAR_CELL, ("accuracy", "params", "flops", "latency"), scores)
