"""Formulas as classifiers of imbalanced tables."""
