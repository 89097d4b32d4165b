"""A small project whose evaluation tiles, set in a config file, do not fit its model."""

import textwrap

FILES = {
    "config.py": """
        from dataclasses import dataclass

        @dataclass
        class Config:
            decoy: int = 6
            train_tile: int = 4
            eval_tile: int = 6
    """,
    "main.py": """
        import argparse
        import mxnet as mx
        import numpy as np
        from config import Config

        class Tiles(mx.gluon.data.Dataset):
            def __init__(self, tile):
                self.photos, self.tile = np.ones((6, 9, 3), "float32"), tile

            def __len__(self):
                return len(self.photos)

            def __getitem__(self, index):
                return self.photos[index, : self.tile].T

        parser = argparse.ArgumentParser()
        parser.add_argument("--batch-size", type=int, default=2)
        args, config = parser.parse_args(), Config()
        net = mx.gluon.nn.Dense(5)
        net.initialize()
        for batch in mx.gluon.data.DataLoader(Tiles(config.train_tile), args.batch_size):
            net(batch)
        for batch in mx.gluon.data.DataLoader(Tiles(config.eval_tile), args.batch_size):
            net(batch)
    """,
}


def write_project(folder):
    for name, text in FILES.items():
        (folder / name).write_text(textwrap.dedent(text).lstrip())
    return folder / "main.py"
