"""What stands between a search and a costly problem: workers, the store of trainings, and the surrogate."""
