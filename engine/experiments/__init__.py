"""Many runs as one experiment: sweeps, comparison, reports and packs. Needs no torch."""
