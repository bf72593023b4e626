import zlib

import msgspec
import numpy as np
import pytest
from models.model_kit import eight, line, reach

from hilctl import DMP, PMDS, HilctlError, RhythmicDMP, load_model, sequence
from hilctl.models import joint_move, model_from_bytes

MAKERS = {
    "dmp": lambda: DMP.fit(reach(gripper=lambda u: 0.08 * u), scaling="rotate", coupling=False),
    "pmds": lambda: PMDS.fit(reach(), gain=np.float64(2), weight=np.ones(6)).with_skill(press=np.float32(5)),
    "rhythmic": lambda: RhythmicDMP.fit(eight(laps=3, eased=False)),
    "sequence": lambda: sequence([PMDS.fit(line()), DMP.fit(reach())]),
    "path": lambda: joint_move([[0, 0], [1, 2]], 1),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_saved_model_runs_the_same(kind, tmp_path):
    model = MAKERS[kind]()
    model.save(tmp_path / "a.model")
    loaded = load_model(tmp_path / "a.model")
    assert (type(loaded), loaded.kind, loaded.skill, loaded.law) == (
        type(model),
        kind,
        model.skill,
        model.law,
    )
    made, remade = model.rollout(0.01).channels(), loaded.rollout(0.01).channels()
    assert made.keys() == remade.keys() and all(np.array_equal(made[name], remade[name]) for name in made)
    assert loaded.to_bytes() == model.to_bytes()


def test_foreign_newer_and_damaged_files_are_refused_by_name(tmp_path):
    good, file = MAKERS["dmp"]().to_bytes(), tmp_path / "pour.model"
    with pytest.raises(HilctlError, match=r"cannot read .*pour\.model"):
        load_model(file)
    for content, words in [
        (b"", "not a hilctl model"),
        (b"t,x,y,z\n0,0,0,0\n", "not a hilctl model"),
        (good.replace(b"model 3", b"model 4"), "version 4"),
        (good[:-100], "damaged"),
        (good[:900] + bytes([good[900] ^ 1]) + good[901:], "damaged"),
    ]:
        file.write_bytes(content)
        with pytest.raises(HilctlError, match=rf"pour\.model .*{words}"):
            load_model(file)
    with file.open("wb") as huge:
        huge.truncate(2**30 + 1)
    with pytest.raises(HilctlError, match="at most"):
        load_model(file)


def array(values):
    return {"shape": list(np.shape(values)), "data": np.array(values, float).tobytes()}


@pytest.mark.parametrize(
    "change",
    [
        {"kind": 7},
        {"duration": float("nan")},
        {"table": array(np.full((5, 14), np.nan))},
        {"table": array(np.zeros((5, 14)))},
        {"table": array(np.zeros((5, 3)))},
        {"table": {"shape": [9, 14], "data": b"abc"}},
        {"carried": {"gripper": array([1, 2])}},
        {"kinematics": [array(np.zeros((5, 4)))]},
        {"relative_to": 3},
        {"law": {"gain": -1.0}},
        {"law": {"weight": [1.0]}},
        {"skill": {"press": float("inf")}},
    ],
)
def test_a_file_with_a_good_checksum_is_still_checked(change):
    body = msgspec.msgpack.encode(msgspec.msgpack.decode(PMDS.fit(line()).to_bytes()[19:]) | change)
    with pytest.raises(HilctlError, match="damaged"):
        model_from_bytes(b"hilctl model 2\n" + zlib.crc32(body).to_bytes(4, "big") + body)
