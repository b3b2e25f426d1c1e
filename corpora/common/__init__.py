"""Small tools that every layer uses: safe files, the home folder, and harmless text."""
