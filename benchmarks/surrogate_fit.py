"""Time and peak memory of fitting the surrogate to 300 networks with 100,000 outputs each."""

import resource
import time

import numpy as np

from moo_nas.evaluation.training.forecast import EarlyFeatures, quality
from moo_nas.evaluation.training.rules import RULES

random = np.random.default_rng(0)
skill = random.uniform(0.2, 0.9, (330, 1))
semantics = random.random((330, 100_000), np.float32)
semantics += skill.astype(np.float32) * random.random(100_000, np.float32)
early = skill / 2 + random.normal(0, 0.02, skill.shape)
everything = EarlyFeatures(early, early, random.normal(size=(330, 6)), semantics)
seen, unseen = (EarlyFeatures(*(field[rows] for field in everything)) for rows in (slice(300), slice(300, None)))

for name in ("staged", "thesis"):
    start = time.perf_counter()
    model = RULES[name].fit(seen, skill[:300])
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    tau = quality(model.predict(unseen)[0][:, 0], skill[300:, 0])["tau"]
    print(f"{name}: {seconds:.1f} s, process peak so far {peak:.2f} GB, tau on 30 unseen {tau:.2f}")
