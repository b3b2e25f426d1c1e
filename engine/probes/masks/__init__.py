"""Questions that hide words: what fills a mask or a gap, and which words don't belong."""

from tx_tui.engine.probes.masks.fill import fill_mask, surprises
from tx_tui.engine.probes.masks.restore import restore_gaps
from tx_tui.engine.probes.masks.scan import scan_source, scan_work
from tx_tui.engine.probes.masks.slots import window_start

__all__ = ["fill_mask", "restore_gaps", "scan_source", "scan_work", "surprises", "window_start"]
