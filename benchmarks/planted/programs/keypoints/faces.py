import numpy as np
from mxnet import gluon
from PIL import Image


class Faces(gluon.data.Dataset):
    def __init__(self, count, height, width, points):
        rng = np.random.RandomState(0)
        self.pixels = rng.randint(0, 256, (count, 30, 26, 3), dtype="uint8")
        self.marks = rng.rand(count, points, 2)
        self.size = (width, height)

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        picture = Image.fromarray(self.pixels[index]).resize(self.size)
        image = np.asarray(picture).astype("float32") / 255
        image = image.transpose(2, 0, 1)
        marks = self.marks[index].astype("float32")
        return image, marks.reshape(-1)
