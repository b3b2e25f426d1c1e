"""Where text comes from: the catalog, files, URLs and the Hub."""
