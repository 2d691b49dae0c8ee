"""What happens to a batch after it is read."""
