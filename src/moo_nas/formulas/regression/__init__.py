"""Formulas that predict a number.

What evolution breeds is only a sketch. `tape` simplifies it, leaves out what could meet a pole, and gives it free
constants. `fitter` fits those, and `space` writes the outcome as a formula.
"""
