"""Multi-objective evolutionary search over programs, formulas and neural networks."""
