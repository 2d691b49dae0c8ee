"""What every layer uses: specs, trees, validation, seeds, the memory pool and the backend."""
