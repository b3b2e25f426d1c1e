"""Conversations as tokens, through a chat template."""
