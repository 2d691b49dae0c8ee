"""Which row stands at each place of an epoch: shuffles, passes, weights, mixes and streams."""
