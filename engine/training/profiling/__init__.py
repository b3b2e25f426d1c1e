"""Why is it slow, and why did it diverge: sampled figures of each layer and each phase."""
