import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hilctl import read_demo
from hilctl.errors import InputError

TAKE = """\
Format Version,1.25,Take Name,"pour, slowly",Rotation Type,XYZ,Length Units,Millimeters
A note,,
,Type,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Marker,Marker,Marker,\
Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body
,Name,Cup,Cup,Cup,Cup,Cup,Cup,Tip,Tip,Tip,Jug,Jug,Jug,Jug,Jug,Jug
,ID,1,1,1,1,1,1,2,2,2,3,3,3,3,3,3
,Parent,,,,,,,,,,,,,,,
,,Rotation,Rotation,Rotation,Position,Position,Position,Position,Position,Position,\
Rotation,Rotation,Rotation,Position,Position,Position
Frame,Time (Seconds),X,Y,Z,X,Y,Z,X,Y,Z,X,Y,Z,X,Y,Z
0,0.00,0,0,0,1,2,3,7,8,9,90,90,0,100,200,300
1,0.01,0,0,0,1,2,3,7,8,9,,,,,,
2,0.02,0,0,0,1,2,3,,,,0,0,0,100,250.5,300
"""


@pytest.fixture(params=["as exported", "resaved"])
def take(request, tmp_path):
    text = TAKE if request.param == "as exported" else "\ufeff" + TAKE.replace(",", ";").replace(".", ",")
    (path := tmp_path / "take.csv").write_text(text, encoding="utf-8")
    return path


def test_one_of_several_bodies_is_asked_for(take):
    for options in ({}, {"body": "Mug"}):
        with pytest.raises(InputError, match="'Cup', 'Jug'") as error:
            read_demo(take, **options)
        assert "--body" in str(error.value)


def test_units_lost_frames_and_euler_angles(take):
    jug = read_demo(take, body="Jug", up="z")
    np.testing.assert_allclose(jug.position, [[0.1, 0.2, 0.3], [np.nan] * 3, [0.1, 0.2505, 0.3]])
    # A quarter turn about x, then about the new y, takes the body's z to the room's x, and its x to y.
    axes = Rotation.from_quat(jug.quat_xyzw[0]).apply([[0, 0, 1], [1, 0, 0]])
    np.testing.assert_allclose(axes, [[1, 0, 0], [0, 1, 0]], atol=1e-12)
    assert read_demo(take, body="Tip", up="z").quat_xyzw is None


def test_the_up_axis_is_asked_for_and_y_becomes_z(take):
    with pytest.raises(InputError, match=r"(?s)--up y.*--up z"):
        read_demo(take, body="Jug")
    jug = read_demo(take, body="Jug", up="y")
    np.testing.assert_allclose(jug.position[2], [0.1, -0.3, 0.2505])
    np.testing.assert_allclose(Rotation.from_quat(jug.quat_xyzw[2]).apply([0, 1, 0]), [0, 0, 1], atol=1e-12)


def test_real_exports(data):
    demo = read_demo(data / "mocap/motive_csv/cmu_take.csv", up="z")
    assert (len(demo), demo.duration) == (250, pytest.approx(249 / 120))
    assert demo.position[0].tolist() == [0.060002, 0.019150, 0.076611]
    assert demo.quat_xyzw[0].tolist() == [0.000035, 0.000016, -0.000030, -1]
    with pytest.raises(InputError, match="no rigid body"):
        read_demo(data / "mocap/motive_csv/ha5dzs_no_bodies.csv")
