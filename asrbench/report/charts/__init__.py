"""The page's figures, drawn with matplotlib as SVG."""
