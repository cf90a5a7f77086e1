"""Genomes and their operators: trees, linear programs, codons over a grammar, and real vectors."""
