"""ROS 1 bags, ROS 2 bags and MCAP files."""

from pathlib import Path

from ..options import ReadOptions
from ..recording import is_recording, read_recording, summarize
from ..units import SI, Samples


def read_bag(path: Path, options: ReadOptions) -> Samples:
    """Reads a bag's file, or a ROS 2 bag's folder."""
    start = b""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(16)
    options.refuse("a bag", "columns", "quat_order", "time_unit")
    if start and options.topic is None and is_recording(path):
        options.refuse("a hilctl recording", "body", "base")
        demo = read_recording(path)
        values = {name: values for name, values in demo.channels().items() if name not in demo.extra}
        return Samples({"t": demo.t, **values}, dict(SI), labels=demo.labels(), extra=demo.extra)

    from .sources import open_bag
    from .topics import read_topics

    with open_bag(path, start) as bag:
        samples = read_topics(bag, options)
    if start and is_recording(path):
        samples.labels = summarize(path).metadata
    return samples
