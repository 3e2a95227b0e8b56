"""The benchmark's summary."""

from benchmarks.targets import CACHE, DALI, DECODING, FILES, TARGETS, summary
from benchmarks.throughput import RECIPES


def test_every_recipe_has_a_target():
    assert set(RECIPES) <= set(TARGETS)


def test_no_more_is_asked_from_files_than_a_share_of_decoding_alone():
    def run(decoding):
        ours = {FILES: {"ratio": 2.6, "dali_ratio": 1.2, "peer": "Pillow"}, CACHE: {"ratio": 9}}
        return ours | {DECODING: {"ratio": decoding, "dali_ratio": 2}, "Pillow": {"rate": 1}, DALI: {"rate": 2}}

    table = summary({"DeepLab": run(decoding=3), "MMSeg": run(decoding=9), "ImageNet": run(decoding=3)})
    from_files, from_cache = (list(table.columns[number].cells) for number in (5, 7))
    assert from_files == ["2.55* met", "4 MISSED", "1.5 MISSED"]
    assert from_cache == ["10 MISSED", "8 met", ""]
