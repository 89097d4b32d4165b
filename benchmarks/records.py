"""Images per second from a record file, for `ImageRecordIter` here and in real MXNet.

    python benchmarks/records.py [--peer "PYTHON WITH MXNET"] [--threads 1 2] [--rounds 5]

The file is synthetic: JPEGs of ImageNet's usual sizes and bytes. Each measurement is a fresh process that
reads one epoch to warm up and then times two. The two sides take turns, and each figure is a median.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

IMAGENET = {
    "data_shape": (3, 224, 224),
    "batch_size": 64,
    "mean_r": 123.68,
    "mean_g": 116.78,
    "mean_b": 103.94,
    "std_r": 58.4,
    "std_g": 57.1,
    "std_b": 57.4,
}
CROPS = {
    **IMAGENET,
    "shuffle": True,
    "rand_mirror": True,
    "random_resized_crop": True,
    "min_random_area": 0.08,
    "min_aspect_ratio": 3 / 4,
    "max_aspect_ratio": 4 / 3,
}
RECIPES = {
    "resize, centre crop": ("large", {**IMAGENET, "resize": 256}),
    "random resized crop": ("large", CROPS),
    "the same, colour jitter": (
        "large",
        {**CROPS, "brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "pca_noise": 0.1},
    ),
    "rotation, HSL": (
        "large",
        {
            **IMAGENET,
            "rand_crop": True,
            "max_rotate_angle": 10,
            "random_h": 36,
            "random_s": 50,
            "random_l": 50,
        },
    ),
    "32 x 32, pad and crop": (
        "small",
        {"data_shape": (3, 32, 32), "batch_size": 128, "pad": 4, "rand_crop": True, "rand_mirror": True},
    ),
}
FILES = {"large": (768, [(500, 375), (375, 500), (500, 333), (500, 375)]), "small": (8192, [(32, 32)])}
DISTINCT_IMAGES = 64


def write_file(stem: Path, count: int, sizes: list[tuple[int, int]]) -> None:
    """Noise at four scales compresses about as a photograph does."""
    from PIL import Image

    from runtime import recordio

    draw, images = np.random.default_rng(0), []
    for number in range(DISTINCT_IMAGES):
        width, height = sizes[number % len(sizes)]
        total = np.zeros((height, width, 3))
        for grain, share in ((64, 0.45), (16, 0.25), (4, 0.15), (1, 0.15)):
            noise = draw.integers(256, size=(height // grain + 1, width // grain + 1, 3), dtype="uint8")
            total += share * np.asarray(Image.fromarray(noise).resize((width, height)))
        images.append(recordio.unpack(recordio.pack_img((0, 0, 0, 0), total, quality=95))[1])
    writer = recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "w")
    for key in range(count):
        writer.write_idx(key, recordio.pack((0, key % 1000, key, 0), images[key % DISTINCT_IMAGES]))
    writer.close()


def measure(module: str, folder: str, recipe: str, threads: str) -> None:
    mx, (name, settings) = importlib.import_module(module), RECIPES[recipe]
    files = {"path_imgrec": f"{folder}/{name}.rec", "path_imgidx": f"{folder}/{name}.idx"}
    batches = mx.io.ImageRecordIter(**files, **settings, preprocess_threads=int(threads), verbose=False)

    def epoch() -> int:
        for batch in batches:
            batch.data[0].wait_to_read()
        batches.reset()
        return FILES[name][0]

    epoch()
    wall, cpu = time.perf_counter(), time.process_time()
    images = epoch() + epoch()
    print(json.dumps([images / (time.perf_counter() - wall), (time.process_time() - cpu) / images * 1e3]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", help="the command of a Python that has MXNet")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--measure", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(*options.measure)
        return
    sides = {"runtime": [sys.executable]} | ({"mxnet": shlex.split(options.peer)} if options.peer else {})
    with tempfile.TemporaryDirectory() as folder:
        for name, (count, sizes) in FILES.items():
            write_file(Path(folder, name), count, sizes)
            print(f"{name}: {count} images of {os.path.getsize(f'{folder}/{name}.rec') / count / 1e3:.0f} kB")
        for recipe in RECIPES:
            for threads in options.threads:
                runs: dict[str, list[list[float]]] = {module: [] for module in sides}
                for module in [*sides] * options.rounds:
                    command = [*sides[module], __file__, "--measure", module, folder, recipe, str(threads)]
                    runs[module].append(json.loads(subprocess.check_output(command)))
                medians = {module: list(map(statistics.median, zip(*each))) for module, each in runs.items()}
                cells = [f"{side} {rate:6.0f}/s {cpu:5.2f} CPU ms" for side, (rate, cpu) in medians.items()]
                ratio = f"{medians['runtime'][0] / medians['mxnet'][0]:.2f}x" if options.peer else ""
                print(f"{recipe:<24} threads={threads}", *cells, ratio, sep="   ", flush=True)


if __name__ == "__main__":
    main()
