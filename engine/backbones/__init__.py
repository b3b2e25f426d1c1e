"""The model under a task: one of ours, or a pretrained one."""
