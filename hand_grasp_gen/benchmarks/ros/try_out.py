"""`./scripts/run ros`: a camera and the node as processes, a click on a topic, and the overlay saved."""

import sys
from pathlib import Path

from rclpy.node import Node
from sensor_msgs.msg import Image

from hand_grasp_gen.benchmarks.ros.client import FIRST_START_S, executable_command, node_process, spin_until
from hand_grasp_gen.images.encodings import decode_image
from hand_grasp_gen.images.photos import write_image
from hand_grasp_gen.ros.process import start_ros
from hand_grasp_gen_msgs.msg import HandGraspArray, TargetRegion

_NAMESPACE = "/try_out"


def try_out(source: str, region: TargetRegion, folder: Path) -> None:
    start_ros()
    viewer, results, overlays = Node("viewer", namespace=_NAMESPACE), list[HandGraspArray](), list[Image]()
    viewer.create_subscription(HandGraspArray, "grasps", results.append, 1)
    viewer.create_subscription(Image, "overlay", overlays.append, 1)
    targets = viewer.create_publisher(TargetRegion, "target_region", 1)
    viewer.create_timer(0.5, lambda: targets.publish(region))
    with (
        node_process(executable_command("camera_player"), _NAMESPACE, {"source": source}) as camera,
        node_process(executable_command("grasp_generator"), _NAMESPACE) as node,
    ):
        spin_until(viewer, lambda: (results and overlays) or camera.poll() or node.poll(), "grasps", FIRST_START_S)
    if not (results and overlays):
        sys.exit(1)  # The process that ended has said why.
    write_image(folder / "overlay.png", decode_image(overlays[-1]))
    best = results[-1].grasps[0]
    print(f"{len(results[-1].grasps)} grasps came on {_NAMESPACE}/grasps; the best scores {best.score:.2f}")
    print(f"the picture from {_NAMESPACE}/overlay is {folder / 'overlay.png'}")


if __name__ == "__main__":
    source, x, y, folder = sys.argv[1:]
    try_out(source, TargetRegion(x=float(x), y=float(y)), Path(folder))
