"""The machine: its cores, memory and GPUs, and their load. Nothing here needs torch."""
