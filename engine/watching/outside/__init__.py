"""The supervisor of `tx-tui run`, which watches a command from outside."""
