"""One file for each engine, and beside them what they share: ranking, rosters, the grid archive, directions."""
