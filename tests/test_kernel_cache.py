import os
import runpy
import shutil
import time

import pytest

from hilctl import HilctlError
from hilctl.runtime import compiled


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "_CACHE", tmp_path / "cache" / "kernels")
    return compiled._CACHE


@pytest.fixture
def new_kernel(tmp_path):
    """As another install or a later start would define it."""

    def define(addend):
        compiled._prune.cache_clear()
        source = tmp_path / f"plus_{addend}.py"
        source.write_text(
            f"from hilctl.runtime.compiled import kernel\n@kernel\ndef plus(x):\n    return x + {addend}\n"
        )
        return runpy.run_path(str(source))["plus"]

    return define


def age(folder, days):
    for path in [folder, *folder.rglob("*")]:
        os.utime(path, (time.time() - days * 86400,) * 2)


def test_an_unusable_folder_is_named_with_the_remedy(cache, new_kernel):
    cache.parent.write_text("a file, where a folder should be")
    with pytest.raises(HilctlError, match=r"cache/kernels: Not a directory.*XDG_CACHE_HOME"):
        new_kernel(1)(1)


def test_only_what_nobody_has_used_for_a_month_is_pruned(cache, new_kernel):
    folders = []
    for addend in 1, 2:
        new_kernel(addend)(0)
        folders += {path for path in cache.iterdir() if path.is_dir()} - {*folders}
    (cache / "notes").mkdir()
    age(cache, 31)
    assert new_kernel(1)(0) == 1  # only loaded, and nothing is pruned for that
    assert all(folder.exists() for folder in folders)
    idle = new_kernel(2)  # imported by a process that has yet to call it
    assert new_kernel(3)(0) == 3
    assert [folder.exists() for folder in (*folders, cache / "notes")] == [True, False, True]
    assert idle(0) == 2
    shutil.rmtree(cache)
    assert idle(0.5) == 2.5


def test_a_called_kernel_is_kept_for_other_callers_and_for_each_type(cache, tmp_path):
    source = tmp_path / "calling.py"
    source.write_text(
        "from hilctl.runtime.compiled import kernel\n"
        "@kernel\ndef half(x):\n    return max(x, 0) // 2\n"
        "@kernel\ndef once(x):\n    return half(x)\n"
        "@kernel\ndef twice(x):\n    return half(half(x))\n"
    )
    assert runpy.run_path(str(source))["once"](9) == 4
    (part,) = cache.rglob("*.part")
    written, twice = part.stat().st_mtime_ns, runpy.run_path(str(source))["twice"]
    assert (repr(twice(9)), repr(twice(9.0))) == ("2", "2.0")
    assert part.stat().st_mtime_ns == written
