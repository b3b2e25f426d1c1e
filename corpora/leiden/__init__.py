"""The Leiden conventions, by which editors print inscriptions and papyri."""
