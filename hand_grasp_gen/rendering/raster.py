"""A z-buffer rasteriser, compiled by Numba: it needs no display, GPU or OpenGL.

A projection is a 3 x 4 matrix from metres to homogeneous pixels whose third row gives depth.
"""

import numpy as np

from hand_grasp_gen.compiled import kernel

_NEAR_M = 0.02


@kernel
def _project(vertices_m: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Pixel x, pixel y and inverse depth; the last is negative for a vertex that is too near."""
    screen = np.empty((len(vertices_m), 3), np.float32)
    p = projection
    for i in range(len(vertices_m)):
        x, y, z = vertices_m[i, 0], vertices_m[i, 1], vertices_m[i, 2]
        depth = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
        inverse = 1 / depth if depth > _NEAR_M else -1.0
        screen[i, 0] = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) * inverse
        screen[i, 1] = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) * inverse
        screen[i, 2] = inverse
    return screen


@kernel
def rasterise(
    vertices_m: np.ndarray, faces: np.ndarray, projection: np.ndarray, inverse_depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Update the z-buffer. Returns each pixel's face (-1 where the mesh is not seen) and its corners' weights."""
    height, width = inverse_depth.shape
    face_at, weights = np.full((height, width), -1, np.int32), np.empty((height, width, 3), np.float32)
    screen = _project(vertices_m, projection)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = screen[a, 0], screen[a, 1], screen[b, 0], screen[b, 1], screen[c, 0], screen[c, 1]
        left, right = max(int(np.ceil(min(ax, bx, cx))), 0), min(int(np.floor(max(ax, bx, cx))), width - 1)
        top, bottom = max(int(np.ceil(min(ay, by, cy))), 0), min(int(np.floor(max(ay, by, cy))), height - 1)
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if left > right or top > bottom or abs(area) < 1e-9 or min(screen[a, 2], screen[b, 2], screen[c, 2]) < 0:
            continue
        per_area = 1 / area
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                wb = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) * per_area
                wc = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) * per_area
                if min(wb, wc, 1 - wb - wc) < -1e-5:
                    continue
                wa, wb, wc = (1 - wb - wc) * screen[a, 2], wb * screen[b, 2], wc * screen[c, 2]
                inverse = wa + wb + wc
                if inverse > inverse_depth[y, x]:
                    inverse_depth[y, x], face_at[y, x] = inverse, face
                    weights[y, x, 0], weights[y, x, 1], weights[y, x, 2] = wa / inverse, wb / inverse, wc / inverse
    return face_at, weights


@kernel
def shade(
    rgb: np.ndarray,
    face_at: np.ndarray,
    weights: np.ndarray,
    faces: np.ndarray,
    coordinates: np.ndarray,
    cosines: np.ndarray,
    texture: np.ndarray,
    colour_map: np.ndarray,
    lighting: np.ndarray,
) -> None:
    """Paint a rasterised mesh.

    Each vertex has two texture `coordinates`, and its normal's `cosines` with the light, the half vector and the
    sky. `colour_map` is a 3 x 4 affine map of colours; `lighting` is ambient, diffuse, sky, gloss, shininess.
    """
    size, at = len(texture), np.empty(5, np.float32)
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            face = face_at[y, x]
            if face < 0:
                continue
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            wa, wb, wc = weights[y, x, 0], weights[y, x, 1], weights[y, x, 2]
            for k in range(2):
                at[k] = wa * coordinates[a, k] + wb * coordinates[b, k] + wc * coordinates[c, k]
            for k in range(3):
                at[2 + k] = wa * cosines[a, k] + wb * cosines[b, k] + wc * cosines[c, k]
            column, row = int(np.floor(at[0] * size)) % size, int(np.floor(at[1] * size)) % size
            red, green, blue = texture[row, column, 0], texture[row, column, 1], texture[row, column, 2]
            light = lighting[0] + lighting[1] * max(at[2], 0) + lighting[2] * at[4]
            highlight = 255 * lighting[3] * max(0, 1 - (1 - at[3]) * lighting[4]) ** 2
            for k in range(3):
                albedo = colour_map[k, 0] * red + colour_map[k, 1] * green + colour_map[k, 2] * blue + colour_map[k, 3]
                rgb[y, x, k] = min(max(min(albedo, 255) * light + highlight, 0), 255)


@kernel
def rasterise_table(table_from_pixels: np.ndarray, bounds_m: np.ndarray, inverse_depth: np.ndarray) -> np.ndarray:
    """Write the plane z = 0 within (x min, y min, x max, y max) into the z-buffer, and return its uint8 mask."""
    mask, h = np.zeros(inverse_depth.shape, np.uint8), table_from_pixels
    for y in range(inverse_depth.shape[0]):
        for x in range(inverse_depth.shape[1]):
            inverse = h[2, 0] * x + h[2, 1] * y + h[2, 2]
            u, v = h[0, 0] * x + h[0, 1] * y + h[0, 2], h[1, 0] * x + h[1, 1] * y + h[1, 2]
            inside_x = bounds_m[0] * inverse < u < bounds_m[2] * inverse
            if inside_x and bounds_m[1] * inverse < v < bounds_m[3] * inverse:
                mask[y, x], inverse_depth[y, x] = 1, inverse
    return mask


@kernel
def trace_boxes(
    boxes_m: np.ndarray, eye_m: np.ndarray, rays_from_pixels: np.ndarray, inverse_depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Write (N, 2, 3) boxes, given by their low and high corners, into an empty z-buffer.

    They are traced, as they may reach behind the camera. Returns each pixel's side (3 x box + the axis of its
    normal, or -1), and its two coordinates on that side, in metres.
    """
    height, width = inverse_depth.shape
    side_at, places_m = np.full((height, width), -1, np.int32), np.zeros((height, width, 2), np.float32)
    corners, ray, per_ray = boxes_m - eye_m, np.empty(3), np.empty(3)
    for y in range(height):
        for x in range(width):
            for k in range(3):
                ray[k] = rays_from_pixels[k, 0] * x + rays_from_pixels[k, 1] * y + rays_from_pixels[k, 2]
                per_ray[k] = 1 / ray[k] if abs(ray[k]) > 1e-9 else 1e9
            nearest, side = 1e9, -1
            for box in range(len(corners)):
                enters, leaves, axis = 0.0, nearest, -1
                for k in range(3):
                    low, high = corners[box, 0, k] * per_ray[k], corners[box, 1, k] * per_ray[k]
                    if min(low, high) > enters:
                        enters, axis = min(low, high), k
                    leaves = min(leaves, max(low, high))
                if axis >= 0 and enters < leaves:
                    nearest, side = enters, 3 * box + axis
            if side >= 0:
                side_at[y, x], inverse_depth[y, x] = side, 1 / nearest
                for k in range(2):
                    places_m[y, x, k] = eye_m[(side + k + 1) % 3] + nearest * ray[(side + k + 1) % 3]
    return side_at, places_m
