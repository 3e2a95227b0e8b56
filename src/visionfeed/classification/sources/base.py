"""What the built-in classification layouts share."""

from visionfeed.classification.record import ClassificationRecord, ClassificationSource


class ClassifiedImages(ClassificationSource):
    """A layout whose classes are compared with those in the lists and tables under its root."""

    def _class_of_image(self, record: ClassificationRecord) -> str | None:
        return record.label
