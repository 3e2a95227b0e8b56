"""`make test-oldest` tests the very versions that pyproject.toml gives as lower bounds."""

import tomllib

from packaging.requirements import Requirement
from packaging.version import Version

from tests.helpers.paths import REPOSITORY


def versions(lines, operator):
    """By name. A requirement without this operator has none."""
    return {
        requirement.name: [Version(clause.version) for clause in requirement.specifier if clause.operator == operator]
        for requirement in map(Requirement, lines)
    }


def test_every_dependency_is_pinned_to_its_lower_bound():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    bounds = versions([*project["dependencies"], *extras["examples"], *extras["huggingface"], *extras["s3"]], ">=")
    lines = (REPOSITORY / ".ci/oldest.txt").read_text().splitlines()
    assert bounds == versions([line for line in lines if not line.startswith("#")], "==")
