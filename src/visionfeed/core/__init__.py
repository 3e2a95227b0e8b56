"""What the four tasks share: sources, index, datasets, sampling, loading and the cache. It knows no task."""
