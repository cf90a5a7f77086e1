"""Data as arrays: published sets, users' tables and images, and their splits."""
