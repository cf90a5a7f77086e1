"""Users' own tables. Nothing is imported here, since `options` and `encoder` must load without pandas.

`formats` reads a file into a `grid` of cells, `kinds` gives each column its type, `labelled` chooses the
target and the features, and `encoder` turns those into numbers.
"""
