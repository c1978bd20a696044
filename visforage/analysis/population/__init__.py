"""What whole layers encode, and what the agent loses without them."""
