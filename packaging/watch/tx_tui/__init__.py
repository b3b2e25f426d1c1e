"""Only `tx-tui-watch` installs this file. It points to that distribution's copy of the source.

The copy lies in `_watch/`, as pip would delete files that two distributions share when either is
uninstalled. Where the whole of tx-tui is installed too, that is used instead.
"""

from importlib.util import find_spec
from pathlib import Path
from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)

# An empty folder that an uninstall has left behind has no origin.
if not getattr(find_spec("tx_tui.tui"), "origin", None):
    __path__.append(str(Path(__file__).with_name("_watch")))
