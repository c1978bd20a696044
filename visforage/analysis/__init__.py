"""From recordings to tables, figures and the report."""
