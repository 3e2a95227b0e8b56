"""Where a classifier goes wrong."""

from collections import Counter
from collections.abc import Sequence

from visionfeed.imaging.arrays import Array
from visionfeed.report.confusion import Confusion
from visionfeed.report.findings import Findings, Gallery, Panel, Photos, share
from visionfeed.report.notes import Note, Notes
from visionfeed.report.pictures import shrunk

SIDE = 384  # of a picture
_CONFIDENT = 0.5  # a probability that is above those of all other classes together


def findings(answers: Array, classes: Sequence[str], photo: Photos) -> Findings:
    """`answers` has a row for each image: index, label, predicted label, and the probabilities of those two."""
    notes = Notes({int(index): _note(classes, *answer) for index, *answer in answers.tolist()})
    confusion = Confusion(classes, Counter(note.details for note in notes.by_index.values()), "images")
    typical = _typical_images(notes)

    def describe(index: int) -> dict[str, str]:
        facts = notes.by_index[index].facts
        return {
            "labelled": f"{facts['truth']} ({facts['truth_probability']:.2f})",
            "predicted": f"{facts['prediction']} ({facts['probability']:.2f})",
        }

    def alone(index: int) -> list[Panel]:
        return [Panel("", shrunk(photo(index), SIDE))]

    def with_typical_images(index: int) -> list[Panel]:
        shown = [("This image", index)]
        shown += [(f"Typical: {classes[it]}", typical[it]) for it in notes.by_index[index].details if it in typical]
        return [Panel(title, shrunk(photo(own), SIDE)) for title, own in shown]

    return Findings(
        task="classification",
        headline=("top1", "top5"),
        notes=notes,
        classes=[_class_row(confusion, label) for label in range(len(classes))],
        confusion=confusion,
        worst=Gallery(
            "Wrong answers, by the probability of their label, lowest first.", describe, alone, is_compact=True
        ),
        suspects=Gallery(
            "The model gives another class more than half of the probability. Beside each image is the one that it"
            " is surest of in each of the two classes.",
            describe,
            with_typical_images,
            is_compact=True,
        ),
    )


def _note(classes: Sequence[str], label: float, predicted: float, of_label: float, of_predicted: float) -> Note:
    facts = {
        "truth": classes[int(label)],
        "prediction": classes[int(predicted)],
        "truth_probability": of_label,
        "probability": of_predicted,
    }
    is_wrong = label != predicted
    badness = 1 / of_label if of_label > 0 else float("inf")  # as the loss ranks them; NaN is the worst
    doubt = of_predicted if of_predicted > _CONFIDENT else 0
    return Note(badness if is_wrong else 0, doubt if is_wrong else 0, facts, (int(label), int(predicted)))


def _typical_images(notes: Notes) -> dict[int, int]:
    """For each label, the index of its surest right answer."""
    right = [(note.facts["probability"], -index, note) for index, note in notes.by_index.items() if not note.badness]
    return {note.details[0]: -index for _, index, note in sorted(right)}


def _class_row(confusion: Confusion, label: int) -> dict[str, object]:
    hits, true, predicted = confusion.hits(label), confusion.true[label], confusion.predicted[label]
    return {
        "name": confusion.names[label],
        "examples": true,
        "f1": share(2 * hits, true + predicted),
        "precision": share(hits, predicted),
        "recall": share(hits, true),
    }
