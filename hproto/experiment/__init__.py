"""One run: its identity, plan, steps, record and predictions."""
