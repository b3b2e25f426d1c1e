"""`python -m tx_tui.tui` is `tx-tui`."""

from tx_tui.tui.cli.main import main

main()
