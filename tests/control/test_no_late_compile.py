from cells import running_cell, until
from skills import circles, reach

import hilctl


def test_no_process_compiles_or_loads_a_kernel_once_the_driver_has_the_arm(home):
    with running_cell(home, "sim-mocap", kernels=True) as up:
        cell = hilctl.connect()
        start = cell.pose()
        cell.import_demo(reach(start, seconds=4.0), "reach")
        cell.import_demo(circles(start), "circles")
        cell.learn("reach")
        cell.learn("reach", "reach", model="dmp")
        cell.learn("circles", model="rhythmic")

        cell.run("reach@1", frame=[0.01, 0, 0], nearest=True)
        until(lambda: cell.status().stage == "motion")
        cell.run("reach@2", goal=start[:3], via=[[start[0] + 0.03, 0.04, start[2]]])
        cell.adjust(speed=0.5, goal=start, obstacles=[(0.6, 0.3, 0.3, 0.05)])
        cell.run("circles")
        cell.adjust(amplitude=0.5, centre=start[:3], finish=True)
        cell.teleop()
        with cell.record("take", countdown=0):
            cell.hand.push([0, 0.02, 0], 0.3)
        cell.learn("take", space="joint")
        cell.run("take")
        cell.home()
        cell.close()
        assert up.late_kernels() == []
