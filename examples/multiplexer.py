"""Koza's 11-multiplexer: three address bits choose one of eight data bits.

benchmark --problem examples/multiplexer.py:problem --algo nsga2,spea2 --repr tree,lgp
"""

import itertools

import numpy as np

from moo_nas import ProgramProblem, optimize

BITS = np.array(list(itertools.product([False, True], repeat=11)))
WANTED = BITS[np.arange(len(BITS)), 3 + BITS[:, :3] @ [4, 2, 1]]

problem = ProgramProblem(
    lambda program: (np.mean(program.outputs != WANTED), len(program)),
    functions={"and_": np.logical_and, "or_": np.logical_or, "not_": np.logical_not, "if_then_else": np.where},
    inputs="a0 a1 a2 d0 d1 d2 d3 d4 d5 d6 d7",
    rows=BITS,
    vectorized=True,
    objectives=["error", "nodes"],
)

if __name__ == "__main__":
    print(optimize(problem, "nsga2", evaluations=4000).to_frame())
