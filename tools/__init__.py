"""Commands for a checkout on a GPU machine. They need no Jupyter, and are not part of the package."""
