"""Questions that hide words: what fills a mask or a gap, and which words don't belong."""
