"""Fitting formulas to labelled rows: scorecards, risks and thresholds."""
