"""Questions that hide words: what fills a mask or a gap, and which words don't belong."""

from tx_tui.engine.probes.masks.fill import fill_mask, surprises
from tx_tui.engine.probes.masks.slots import window_start

__all__ = ["fill_mask", "surprises", "window_start"]
