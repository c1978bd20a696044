"""What the layers of a brain respond to."""
