"""Write variants of the example hand, from which the pick score learns what all hands have in common.

usage: python scripts/vary_hands.py OUT
"""

import copy
import sys
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

EXAMPLES = Path(__file__).resolve().parents[1] / "docs/examples"
# Size, the fingers' thickness, the forearm's, and whether each finger has one drive. All get a fifth finger.
VARIANTS = {"coupled": (0.85, 0.8, 1.3, True), "slim": (1.0, 0.7, 2.6, False), "large": (1.3, 1.0, 1.0, True)}


def scale(elements: list[Element], factor: float, *keys: str) -> None:
    for element in elements:
        for key in element.attrib.keys() & keys:
            element.set(key, " ".join(f"{factor * float(text):.5g}" for text in element.attrib[key].split()))


def varied(size: float, thickness: float, arm: float, is_coupled: bool) -> str:
    robot = ElementTree.parse(EXAMPLES / "small_hand.urdf").getroot()
    for part in [part for part in robot if part.attrib["name"].startswith("ring")]:
        text = ElementTree.tostring(copy.deepcopy(part), "unicode").replace('"ring', '"little')
        robot.append(ElementTree.fromstring(text.replace("0 -0.025 0.088", "0 -0.048 0.078")))
    for joint in robot.iterfind("joint") if is_coupled else ():
        finger, _, kind = joint.attrib["name"].partition("_")
        if kind == "end":
            ElementTree.SubElement(joint, "mimic", joint=f"{finger}_base", multiplier="0.7", offset="0.4")
        elif kind == "spread" and finger != "thumb":
            joint.set("type", "fixed")
    for link in robot.iterfind("link"):
        scale(list(link.iter()), arm if link.get("name") == "forearm" else thickness, "radius")
    scale([element for element in robot.iter() if element.tag != "axis"], size, "xyz", "size", "radius", "length")
    return ElementTree.tostring(robot, "unicode")


if __name__ == "__main__":
    (out := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    settings = (EXAMPLES / "small_hand.yml").read_text()
    (out / "hand.yml").write_text(settings.replace("ring_tip", "ring_tip, little_tip").replace("16", "16, 20"))
    for name, numbers in VARIANTS.items():
        (out / f"{name}.urdf").write_text(varied(*numbers))
