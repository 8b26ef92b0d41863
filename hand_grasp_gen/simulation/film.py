"""A trial as a film: what the scene's camera sees, beside a close view from the side."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
import trimesh

from hand_grasp_gen.errors import HandGraspError, InputError
from hand_grasp_gen.files import atomic_path, refuse_existing
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.vectors import UP, unit
from hand_grasp_gen.rendering.meshes import Mesh
from hand_grasp_gen.rendering.photograph import shadowed
from hand_grasp_gen.rendering.room import View
from hand_grasp_gen.rendering.skin import SKIN_RGB, skin_of
from hand_grasp_gen.rendering.solid import Colour, paint_surface
from hand_grasp_gen.rendering.staging import Placed
from hand_grasp_gen.rendering.surfaces import Surface
from hand_grasp_gen.rendering.viewpoints import looking_at
from hand_grasp_gen.simulation.recording import Recording
from hand_grasp_gen.simulation.scenes import SIZE_PX
from hand_grasp_gen.simulation.trial import Trial

FRAMES_PER_S = 25
_LAST_FRAME_S = 1.0
_TARGET_RGB, _OTHER_RGB = (40, 130, 235), (150, 165, 150)
_SIDE_GREYS = (175, 195, 225)
_SIDE_FOCAL_PX, _SIDE_DISTANCE_M = 700, 0.72

Parts = list[tuple[Placed, Colour]]


def _picture(view: View, furniture_m: np.ndarray, parts: Parts) -> tuple[np.ndarray, list[int]]:
    """Also how many pixels each part took when it was drawn."""
    inverse_depth, side_at, _ = view.trace(furniture_m)
    greys = np.append(np.tile(_SIDE_GREYS, len(furniture_m)), 245).astype(np.uint8)
    greys[3:6] = 130  # The floor.
    rgb, projection, forward = cv2.merge([greys[side_at]] * 3), view.projection, view.world_from_camera[:3, 2]
    light = unit(UP - 0.6 * forward + 0.4 * view.world_from_camera[:3, 0])
    darkened = shadowed(rgb, [placed for placed, _ in parts], projection, light, np.random.default_rng(3))
    cv2.copyTo(darkened, (side_at == 2).view(np.uint8), rgb)
    camera_from_world, counts = np.linalg.inv(view.world_from_camera), []
    for placed, colour in parts:
        mesh = placed.mesh
        surface = Surface(mesh.vertices_m, mesh.normals, mesh.faces).moved(camera_from_world @ placed.world_from_mesh)
        counts.append(int(paint_surface(rgb, inverse_depth, surface, view.camera_matrix @ np.eye(3, 4), colour).sum()))
    return rgb, counts


class Stage:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        links, shapes = zip(*recording.link_shapes, strict=True)
        creased = [trimesh.graph.smooth_shade(shape, angle=0.7, facet_minarea=None) for shape in shapes]
        self._hand = Mesh.from_trimesh(trimesh.util.concatenate(creased))
        self._link_of_vertex = np.repeat(links, [len(shape.vertices) for shape in creased])

    def posed_hand(self, moment: int) -> Mesh:
        recording, hand = self._recording, self._hand
        if recording.human_joints_m is not None:
            skin = skin_of(recording.human_joints_m[moment], recording.human_side)
            return Mesh(skin.vertices_m, skin.normals, skin.faces, np.zeros((len(skin.normals), 2)), None)
        poses = recording.world_from_links[moment].astype(np.float32)[self._link_of_vertex]
        vertices_m, normals = (np.einsum("vij,vj->vi", poses[:, :3, :3], v) for v in (hand.vertices_m, hand.normals))
        return Mesh(vertices_m + poses[:, :3, 3], normals, hand.faces, hand.texture_coordinates, None)

    def parts(self, moment: int) -> Parts:
        """The neighbours, the hand, and last the target."""
        recording, posed = self._recording, self.posed_hand(moment)
        things = zip(recording.scene.objects, recording.world_from_objects[moment], strict=True)
        target, *others = (Placed(thing.mesh, pose) for thing, pose in things)
        return [
            *((other, _OTHER_RGB) for other in others),
            (Placed(posed, np.eye(4)), SKIN_RGB),
            (target, _TARGET_RGB),
        ]

    def side_view(self) -> View:
        """Of eight, the one that shows most of both the hand and the target when the hand has closed."""
        recording, (width, height) = self._recording, SIZE_PX
        parts, focus_m = self.parts(int(recording.has_walls.sum()) - 1), recording.world_from_objects[0, 0, :3, 3]
        matrix = camera_matrix_of(_SIDE_FOCAL_PX, _SIDE_FOCAL_PX, width / 2, height / 2)
        elevation_deg = 45 if recording.scene.kind == "bin" else 18
        poses = [looking_at(focus_m + 0.1 * UP, _SIDE_DISTANCE_M, elevation_deg, turn) for turn in range(0, 360, 45)]
        views = [View(matrix, pose, SIZE_PX) for pose in poses]
        return max(views, key=lambda view: np.prod(_picture(view, recording.scene.furniture_m, parts)[1][-2:]))


def film_frames(trial: Trial, title: str = "") -> Iterator[np.ndarray]:
    """RGB frames in real time. The last, which names the outcome, stays for a second."""
    if (recording := trial.recording) is None:
        raise InputError("only a trial that ran with record=True can be filmed")
    stage, times_s = Stage(recording), recording.times_s
    views = recording.scene.view, stage.side_view()
    for moment in [*np.searchsorted(times_s, np.arange(0, times_s[-1], 1 / FRAMES_PER_S) - 1e-6), -1]:
        parts, furniture_m = (
            stage.parts(moment),
            recording.scene.furniture_m[: None if recording.has_walls[moment] else 2],
        )
        frame = np.hstack([_picture(view, furniture_m, parts)[0] for view in views])
        frame[:30] //= 4
        caption = f"{title}  {times_s[moment]:.2f} s  {trial.outcome if moment < 0 else ''}"
        cv2.putText(frame, caption, (8, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
        yield from [frame] * (round(_LAST_FRAME_S * FRAMES_PER_S) if moment < 0 else 1)


def write_film(path: Path, frames: Iterable[np.ndarray]) -> None:
    """An .mp4 of the `film_frames` of one trial, or of several in a row."""
    refuse_existing(path, remedy="remove it, or choose another name")
    with atomic_path(path) as partial:
        size_px = 2 * SIZE_PX[0], SIZE_PX[1]
        writer = cv2.VideoWriter(str(partial), cv2.VideoWriter.fourcc(*"mp4v"), FRAMES_PER_S, size_px)
        count = 0
        try:
            for frame in frames:
                writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
                count += 1
        finally:
            writer.release()
        if cv2.VideoCapture(str(partial)).get(cv2.CAP_PROP_FRAME_COUNT) != count:  # The writer reports no failure.
            raise HandGraspError(f"cannot write the film {path}; is the disk full, or OpenCV built without FFmpeg?")
