"""A trajectory's frame and arm in a text file, as words such as `relative_to=mocap/cup` and `arm=fr3`."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from hilctl.trajectory import LABELS, Trajectory

_LABEL = re.compile(rf"(?<![\w%/.~=-])({'|'.join(LABELS)})=([\w%/.~-]+)")


def label_words(demo: Trajectory) -> list[str]:
    """The names are percent-encoded, so that none holds a delimiter."""
    return [f"{key}={quote(name, errors='replace')}" for key, name in demo.labels().items()]


def find_labels(lines: Iterable[str]) -> dict[str, str]:
    return {key: unquote(name) for line in lines for key, name in _LABEL.findall(line)}


def without_labels(line: str) -> str:
    """A header in which the labels' columns are marked as skipped."""
    return _LABEL.sub("_", line)
