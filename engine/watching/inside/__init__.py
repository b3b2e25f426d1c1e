"""What runs inside the process of a user's script: `watch`, and the callbacks."""
