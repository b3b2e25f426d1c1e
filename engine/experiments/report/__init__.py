"""One HTML file about some runs, which needs no network and has no script."""
