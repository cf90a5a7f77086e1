"""Guided search: a model of everything evaluated so far screens many children, and only the best are paid for."""
