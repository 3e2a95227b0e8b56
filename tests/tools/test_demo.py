import pytest
from PIL import Image

from visionfeed import DatasetError
from visionfeed.tools.demo import demo


def test_every_task_learns_and_is_drawn(tmp_path, capsys):
    scores, printed = demo(tmp_path), capsys.readouterr().out
    assert len(scores) == 4
    for task, (before, after) in scores.items():
        assert after > before + 0.2, task
        assert f"{before:.2f} -> {after:.2f}" in printed
        assert len(Image.open(tmp_path / f"{task}.png").getcolors(1 << 24)) > 1000


def test_it_never_writes_among_a_users_data(tmp_path):
    (tmp_path / "data/cityscapes").mkdir(parents=True)
    with pytest.raises(DatasetError, match="was not made by the demo"):
        demo(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["data", "cityscapes"]
