"""The report's figures, as Vega-Lite specifications that both the page and the files draw."""
