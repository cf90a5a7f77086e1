"""Sets a study of thesis chapter 4 beside the published figures, for docs/thesis.md.

benchmark studies/thesis-4.toml --out thesis-4 && python benchmarks/thesis.py thesis-4
"""

import sys

import pandas as pd
from scipy.stats import ranksums

SIX = ["ion", "spect", "yeast1", "yeast2", "abal1", "abal2"]
EIGHT = ["ion", "spect", "yeast1", "yeast2", "climate", "glass", "parkinsons", "wine"]

# Stapleton's Tables 4.6, 4.9 to 4.12, A.2 and A.3, at UBSS 0.5 with no LBSS. Each variant follows its plain engine.
PUBLISHED = [
    ("nsga2", None, SIX, [0.766, 0.534, 0.838, 0.950, 0.847, 0.576]),
    ("nsga2+ssc", None, SIX, [0.749, 0.532, 0.829, 0.946, 0.839, 0.532]),
    ("nsga2+sdo", None, SIX, [0.869, 0.593, 0.849, 0.961, 0.862, 0.623]),
    ("nsga2+psdo", None, SIX, [0.811, 0.546, 0.846, 0.959, 0.881, 0.699]),
    ("spea2", None, SIX, [0.786, 0.544, 0.838, 0.946, 0.832, 0.544]),
    ("spea2+ssc", None, SIX, [0.767, 0.536, 0.824, 0.947, 0.850, 0.500]),
    ("spea2+sdo", None, SIX, [0.869, 0.599, 0.850, 0.962, 0.868, 0.633]),
    ("spea2+psdo", None, SIX, [0.861, 0.599, 0.849, 0.951, 0.840, 0.621]),
    ("moead", "tchebycheff", SIX, [0.823, 0.537, 0.837, 0.945, 0.808, 0.602]),
    ("moead+sdo", "tchebycheff", SIX, [0.702, 0.474, 0.743, 0.846, 0.707, 0.665]),
    ("moead", "weighted-sum", EIGHT, [0.819, 0.537, 0.835, 0.951, 0.664, 0.781, 0.810, 0.960]),
    ("moead+sno", "weighted-sum", EIGHT, [0.840, 0.523, 0.829, 0.946, 0.774, 0.799, 0.803, 0.961]),
    ("moead", "tchebycheff", EIGHT, [0.840, 0.538, 0.838, 0.948, 0.645, 0.807, 0.788, 0.959]),
    ("moead+sno", "tchebycheff", EIGHT, [0.854, 0.517, 0.832, 0.946, 0.730, 0.831, 0.802, 0.965]),
    ("moead", "pbi", EIGHT, [0.817, 0.536, 0.836, 0.939, 0.603, 0.810, 0.779, 0.954]),
    ("moead+sno", "pbi", EIGHT, [0.849, 0.520, 0.834, 0.949, 0.763, 0.834, 0.814, 0.958]),
]


def main():
    runs, shown = pd.read_csv(f"{sys.argv[1]}/runs.csv"), None
    for algo, decomposition, problems, theirs in PUBLISHED:
        if problems is not shown:
            print(f"\n| Method | {' | '.join(shown := problems)} | Mean |\n|---|{'---|' * (len(problems) + 1)}")
        method = f"{algo} (decomposition={decomposition})" if decomposition else algo
        scores = [runs[(runs.algo == method) & (runs.problem == name)].test_hypervolume for name in problems]
        if "+" not in algo:
            plain = scores
        cells = []
        for own, base, published in zip(scores, plain, theirs, strict=True):
            differs = bool(ranksums(own, base).pvalue < 0.05 / len(problems))
            cells.append(f"{own.mean():.3f}{differs * '-+'[int(own.mean() > base.mean())]} / {published:.3f}")
        means = f"{pd.concat(scores).mean():.3f} / {sum(theirs) / len(theirs):.3f}"
        print(
            f"| {algo}{f', {decomposition}' if decomposition else ''} | {' | '.join(cells)} | {means} |".replace(
                " 0.", " ."
            )
        )


if __name__ == "__main__":
    main()
