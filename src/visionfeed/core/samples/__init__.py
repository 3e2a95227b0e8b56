"""From a record to a sample: fields, recipes, transforms and the cache."""
