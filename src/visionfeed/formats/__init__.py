"""A dataset's files, and the readers that make `Annotated` items of them. They know nothing of tasks."""
