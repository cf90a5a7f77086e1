"""What every plugin shares: the protocols, the spaces, the population and the one run loop."""
