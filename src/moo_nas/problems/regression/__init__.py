"""Formulas that predict a number, judged by their error and their size."""
