"""Named variables: their kinds, and the space of designs that they span."""
