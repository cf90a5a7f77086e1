"""The setting that keeps clones from filling a population.

Among programs, sentences and other discrete candidates, many share each point. A textbook engine keeps them all, so
copies of a few small solutions crowd out the material that the search needs.
"""

from dataclasses import dataclass
from typing import Any

from moo_nas.core.algorithm import Algorithm
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class RepeatsLast(Algorithm):
    distinct: bool = setting(
        False, "Prefer any distinct point to a repeat; on for programs and sentences, except under the paper preset"
    )

    def identity(self, space: Any) -> dict[str, Any]:
        """The textbook engine is stored without this setting."""
        return {name: value for name, value in self.values().items() if name != "distinct" or value}
