"""All of the user's runs, sweeps and packs, and which one a name means."""
