"""Image sets: drawn, downloaded, or the user's own."""
