"""What tables and reports are made from: paired estimates, and tables as HTML and LaTeX."""
