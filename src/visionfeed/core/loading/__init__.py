"""From samples to batches: their order, the workers, and the way to the device."""
