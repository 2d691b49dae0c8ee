"""Which places make a step, how steps make epochs, and how ranks share a step."""
