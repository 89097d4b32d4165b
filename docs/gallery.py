"""Draws the gallery of pictures.md: `python docs/gallery.py [FOLDER]`."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent
SAMPLES = DOCS.parent / "sample_models"
RESNET50 = """import mxnet as mx

net = mx.gluon.model_zoo.vision.resnet50_v1()
net.initialize()
net.hybridize()
net(mx.nd.zeros((1, 3, 224, 224)))
"""
PICTURES = {
    "resnet50": "render resnet50.py",
    "transformer": "render train_transformer.py",
    "failure": "render distant_conflict.py",
    "init": "render custom_op_weight.py --strict",
    "kinds": "render symbol_meets_ndarray.py --view kinds",
    "partitions": "render own_backend.py",
    "memory": "render train_cnn.py --view memory --theme dark",
    "backward": "render train_cnn.py --view backward",
    "loop": "render kbest_viterbi.py",
    "history": "render train.py --view history",
    "diff": "diff train_cnn.py edited.py",
}


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(SAMPLES, scratch, dirs_exist_ok=True)
        Path(scratch, "resnet50.py").write_text(RESNET50)
        page = (DOCS / "training-runs.md").read_text(encoding="utf-8")
        Path(scratch, "train.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
        original = Path(scratch, "train_cnn.py").read_text()
        edited = original.replace("nn.GlobalAvgPool2D()", "nn.Dropout(0.1), nn.GlobalAvgPool2D()")
        Path(scratch, "edited.py").write_text(edited.replace("(8, 16)", "(8, 32)"))
        for name, words in PICTURES.items():
            picture = folder.resolve() / f"picture-{name}.svg"
            command = [sys.executable, "-m", "hybridviz", *shlex.split(words), "-o", str(picture)]
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
            if done.returncode != words.startswith("diff"):
                sys.exit(f"hybridviz {words} ended with status {done.returncode}:\n{done.stderr}")
            print(picture.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DOCS / "images")
