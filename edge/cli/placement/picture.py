"""Draws a camera's view with its tracks and the suggested masks, and the crop of each track below it."""

import cv2
import numpy as np

from edge.cli.placement.watch import CameraView
from edge.core.pictures import Picture
from edge.core.scaling import resized
from edge.passages.placement import Findings, SeenTrack

WIDTH_PX = 1280
TILE = (160, 90)
CAPTION_PX = 34
MOST_TILES = 32
IDENTIFIABLE = (60, 220, 90)
UNIDENTIFIED = (255, 190, 40)
NOT_A_VESSEL = (255, 80, 80)
MASK = (200, 60, 255)


def placement_picture(view: CameraView, findings: Findings) -> Picture:
    assert view.picture is not None
    height_px = min(WIDTH_PX * view.picture.shape[0] / view.picture.shape[1], 2 * WIDTH_PX)
    scene = resized(view.picture, WIDTH_PX, height_px).copy()
    size = np.array(scene.shape[1::-1])
    masked = scene.copy()
    for mask in findings.masks:
        cv2.fillPoly(masked, [(np.array(mask) * size).astype(np.int32)], MASK)
    scene = np.asarray(cv2.addWeighted(scene, 0.5, masked, 0.5, 0))
    shown = view.tracks[:: -(-len(view.tracks) // MOST_TILES) or 1]
    for number, track in enumerate(shown, 1):
        left, top, right, bottom = (track.box * np.tile(size, 2)).astype(int).tolist()
        cv2.rectangle(scene, (left, top), (right, bottom), _colour(track), 2)
        _write(scene, str(number), (left + 2, max(top - 4, 12)), _colour(track))
    tiles = [_tile(number, track) for number, track in enumerate(shown, 1)]
    columns = WIDTH_PX // TILE[0]
    tiles += [np.zeros_like(tiles[0]) for _ in range(-len(tiles) % columns)]
    return np.vstack([scene, *(np.hstack(tiles[first : first + columns]) for first in range(0, len(tiles), columns))])


def _tile(number: int, track: SeenTrack) -> Picture:
    tile = np.zeros((TILE[1] + CAPTION_PX, TILE[0], 3), np.uint8)
    size = np.array(track.crop.shape[1::-1])
    crop = resized(track.crop, *size * min((np.array(TILE) - 4) / size))
    tile[2 : 2 + crop.shape[0], 2 : 2 + crop.shape[1]] = crop
    _write(tile, f"{number}: {track.width_px} px", (2, TILE[1] + 12), _colour(track))
    _write(tile, track.reason or "identifiable", (2, TILE[1] + 28), _colour(track))
    return tile


def _colour(track: SeenTrack) -> tuple[int, int, int]:
    return {None: IDENTIFIABLE, "not_a_vessel": NOT_A_VESSEL}.get(track.reason, UNIDENTIFIED)


def _write(picture: Picture, text: str, corner: tuple[int, int], colour: tuple[int, int, int]) -> None:
    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
