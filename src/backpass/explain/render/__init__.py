"""A worksheet as text, Markdown, LaTeX or a web page. Nothing here computes a number of the pass."""
