"""What can be searched: tables, networks, tables of trained networks, and test functions."""
