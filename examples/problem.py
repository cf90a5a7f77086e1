"""A problem in plain Python, with an operation of its own: fit a curve with a short formula.

benchmark --problem examples/problem.py:Curve --algo spea2 --repr lgp
"""

import numpy as np

from moo_nas import Objective, Operation, Problem, Vocabulary, optimize

TIMES = np.linspace(-2, 2, 50)
FUNCTIONS = {"add": np.add, "mul": np.multiply, "relu": lambda a: np.maximum(a, 0)}


class Curve(Problem):
    space = Vocabulary(
        [
            Operation("x", 0, choices=((0,),)),
            Operation("const", 0, choices=((-1,), (0.5,), (2,))),
            Operation("add", 2, aliases=("+",)),
            Operation("mul", 2, aliases=("*",)),
            Operation("relu", 1),
        ],
        variables=["t"],
    )
    objectives = (Objective("error", reference=2), Objective("nodes", reference=50))
    cases = len(TIMES)

    def semantics(self, program):
        outputs = []
        for operation, inputs, values in program.steps():
            leaf = TIMES if operation.name == "x" else np.full_like(TIMES, values[0])
            outputs.append(FUNCTIONS[operation.name](*(outputs[node] for node in inputs)) if inputs else leaf)
        return outputs[-1]

    def score(self, program):
        return np.abs(self.semantics(program) - np.abs(TIMES) * TIMES).mean(), len(program)


if __name__ == "__main__":
    print(optimize(Curve(), "nsga2", "tree", evaluations=3000).to_frame())
