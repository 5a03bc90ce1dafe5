"""A study on a machine with no network, no Jupyter and little room: pack it, run it, collect it."""
