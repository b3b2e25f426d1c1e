"""Readers of plain text, and of the formats that mix it with citations, times or grammar."""
