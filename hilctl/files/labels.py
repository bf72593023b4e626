"""hilctl's own words in a text file's header.

`relative_to=mocap/cup` and `arm=fr3` name a trajectory's frame and arm. `channels/phase` and
`channels/target_pose/0` head the columns of further channels.
"""

import re
from collections.abc import Callable, Iterable
from urllib.parse import quote, unquote

import numpy as np

from hilctl.trajectory import LABELS, Array, Trajectory

_LABEL = re.compile(rf"(?<![\w%/.~=-])({'|'.join(LABELS)})=([\w%/.~-]+)")
_FURTHER = re.compile(r"(?<![\w%/.~=-])channels/(\w+)(/\d+)?")


def label_words(demo: Trajectory) -> list[str]:
    """The names are percent-encoded, so that none holds a delimiter."""
    return [f"{key}={quote(name, errors='replace')}" for key, name in demo.labels().items()]


def find_labels(lines: Iterable[str]) -> dict[str, str]:
    return {key: unquote(name) for line in lines for key, name in _LABEL.findall(line)}


def further_headings(name: str, values: Array) -> list[str]:
    return (
        [f"channels/{name}/{i}" for i in range(values.shape[1])] if values.ndim > 1 else [f"channels/{name}"]
    )


def read_further(headings: list[str], read: Callable[[list[int]], Array]) -> dict[str, Array]:
    """`read` gives the numbers in some columns."""
    found = {column: match for column, text in enumerate(headings) if (match := _FURTHER.search(text))}
    names, table = [match[1] for match in found.values()], read([*found]) if found else np.empty(0)
    return {
        match[1]: table[:, np.equal(names, match[1])] if match[2] else table[:, i]
        for i, match in enumerate(found.values())
    }


def without_labels(line: str) -> str:
    """A header in which the columns of these words are marked as skipped."""
    return _FURTHER.sub("_", _LABEL.sub("_", line))
