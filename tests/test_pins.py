"""A clone installs the versions in constraints.txt."""

import tomllib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from running import ROOT

LINES = (ROOT / "constraints.txt").read_text().splitlines()
PINS = {pin.name: pin for pin in (Requirement(line) for line in LINES if not line.startswith("#"))}


def test_every_library_is_pinned_within_its_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    for requirement in map(Requirement, [*project["dependencies"], *extras]):
        (pinned,) = PINS[canonicalize_name(requirement.name)].specifier
        assert pinned.operator == "=="
        assert pinned.version in requirement.specifier


def test_so_is_all_that_they_need():
    for distribution in metadata.distributions():
        pin = PINS.get(canonicalize_name(distribution.name))
        if pin and distribution.version in pin.specifier:
            for needed in map(Requirement, distribution.requires or ()):
                is_needed = not needed.marker or needed.marker.evaluate({"extra": ""})
                assert not is_needed or canonicalize_name(needed.name) in PINS, f"{pin.name} needs {needed.name}"


def test_no_pin_has_an_address():
    assert not any("://" in line for line in LINES)
