"""The chat model: answer a conversation as its assistant."""
