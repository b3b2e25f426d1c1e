"""What all screens share: keys, themes, phrases, and the runs that the app hosts."""
