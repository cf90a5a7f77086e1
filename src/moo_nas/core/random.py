"""Random streams. Each belongs to a seed, a birth and a purpose, so nothing depends on who draws first."""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.compiling.jit import kernel

SELECTION, BREEDING, SURVIVAL = range(3)

_reused = threading.local()
"""Making a generator takes ten times as long as setting one's state."""


@kernel
def mix(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


class Random(NamedTuple):
    """SplitMix64 (Steele, Lea and Flood 2014), usable from Python and from kernels."""

    seed: int
    state: NDArray[np.uint64]

    @staticmethod
    def seeded(seed: int) -> "Random":
        return Random(seed, np.array([seed], np.uint64))

    @kernel
    def restart(self, birth: int, purpose: int) -> None:
        """Move to the start of the stream for this birth and purpose."""
        self.state[0] = mix(mix(np.uint64(self.seed)) + np.uint64(3 * birth + purpose))

    @kernel
    def bits(self) -> np.uint64:
        """64 random bits."""
        self.state[0] += np.uint64(0x9E3779B97F4A7C15)
        return mix(self.state[0])

    @kernel
    def uniform(self) -> float:
        """A number in [0, 1)."""
        return float(np.int64(self.bits() >> np.uint64(11))) * 2.0**-53

    @kernel
    def below(self, limit: int) -> int:
        """A whole number in [0, limit)."""
        return int(self.uniform() * limit)

    @kernel
    def gap(self, rate: float) -> int:
        """How many trials fail before the next success, when each succeeds at `rate`."""
        return int(min(np.log(1.0 - self.uniform()) / np.log1p(-rate), 1e15)) if rate > 0 else 10**15

    def generator(self) -> np.random.Generator:
        """A NumPy generator seeded from this stream, for plugins in plain Python. It lasts until the next call."""
        if not hasattr(_reused, "generator"):
            _reused.generator = np.random.default_rng(0)
        generator: np.random.Generator = _reused.generator
        state = {"state": int(self.bits()) << 64, "inc": 0x5851F42D4C957F2D14057B7EF767814F}
        generator.bit_generator.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        return generator
