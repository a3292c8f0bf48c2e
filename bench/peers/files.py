"""Reading, augmenting and writing with OpenCV."""

import functools
from pathlib import Path

import cv2
import numpy as np

cv2.setNumThreads(1)
PATCH_SIZE = 224
COLUMNS, ROWS = np.meshgrid(np.arange(PATCH_SIZE, dtype=np.float32), np.arange(PATCH_SIZE, dtype=np.float32))


class Patches:
    """The patches of choroidnet.graph.json: flip, affine and elastic distortion in one pass, then gamma and CLAHE."""

    def __init__(self, directory):
        self.directory, self.names = Path(directory), sorted(path.name for path in Path(directory, "images").iterdir())
        self.read = functools.cache(lambda name: [cv2.imread(self.directory / part / name, 0) for part in ("images", "masks")])

    def __len__(self):
        return 10**7

    def __getitem__(self, index):
        random = np.random.default_rng(index)
        image, mask = self.read(self.names[index % len(self.names)])
        left, top = (random.integers(length - PATCH_SIZE + 1) for length in image.shape[::-1])
        matrix = cv2.getRotationMatrix2D(
            (PATCH_SIZE / 2, PATCH_SIZE / 2), random.uniform(-10, 10), random.uniform(0.83, 1.2)
        ).astype("f")
        columns = COLUMNS[:, ::-1] if random.random() < 0.5 else COLUMNS
        x, y = (
            row[0] * columns
            + row[1] * ROWS
            + cv2.resize(random.uniform(-6, 6, (5, 5)).astype("f") + row[2] + int(start), (PATCH_SIZE, PATCH_SIZE))
            for row, start in zip(matrix, (left, top))
        )
        patch = cv2.remap(image, x, y, cv2.INTER_LINEAR)
        low, high = (value**0.95 for value in cv2.minMaxLoc(patch)[:2])
        curve = (255 * (np.arange(256) ** 0.95 - low) / max(high - low, 1)).clip(0, 255).astype(np.uint8)
        return cv2.createCLAHE(2, (8, 8)).apply(cv2.LUT(patch, curve))[None], cv2.remap(mask, x, y, cv2.INTER_NEAREST)


class Scans:
    def __init__(self, directory):
        self.files = sorted(Path(directory).iterdir())

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        return cv2.imread(self.files[index], 0)[None]


def write_outputs(stem, image, regions, vessels):
    """The product's four files for a scan, with boundaries taken directly from `regions`: no search, and no quality control."""
    cv2.setNumThreads(1)
    ilm, bm, csi = ((regions >= region).argmax(0) for region in (1, 2, 3))
    labels = np.where(regions == 3, 4, regions + ((regions == 2) & vessels)).astype(np.uint8)
    grey = image.astype("f")
    mean, square = (cv2.blur(values, (31, 31)) for values in (grey, grey * grey))
    dark = (grey <= mean + 0.2 * np.sqrt(np.maximum(square - mean * mean, 0))) & (regions == 2)
    overlay = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    overlay[labels == 3] = overlay[labels == 3] * 0.65 + (58, 42, 71)
    columns = np.arange(len(bm))
    cv2.polylines(overlay, [np.stack([columns, line], 1).astype(np.int32) for line in (ilm, bm, csi)], False, (66, 228, 240), 2)
    np.savetxt(f"{stem}.boundaries.csv", np.stack([columns, ilm, bm, csi], 1), "%g", ",")
    np.savetxt(f"{stem}.profile.csv", np.stack([columns, csi - bm, bm - ilm, dark.sum(0)], 1), "%g", ",")
    cv2.imwrite(f"{stem}.overlay.jpg", overlay, [cv2.IMWRITE_JPEG_QUALITY, 88])
    cv2.imwrite(f"{stem}.labels.png", labels)
