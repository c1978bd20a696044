"""Sample Factory's APPO, and its supervision."""
