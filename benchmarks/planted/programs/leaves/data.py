import numpy as np
from mxnet import gluon, nd
from mxnet.gluon.data.vision import transforms


class Leaves(gluon.data.Dataset):
    def __init__(self, count, side, species):
        rng = np.random.RandomState(count)
        self.photos = rng.randint(0, 256, (count, side, side, 3)).astype("uint8")
        self.species = (np.arange(count) % species).astype("int32")

    def __len__(self):
        return len(self.photos)

    def __getitem__(self, index):
        photo = nd.array(self.photos[index], dtype="uint8")
        return photo, self.species[index]


def loaders(config):
    augment = transforms.Compose(
        [
            transforms.RandomResizedCrop(config.crop),
            transforms.RandomFlipLeftRight(),
            transforms.ToTensor(),
            transforms.Normalize((0.4, 0.5, 0.3), (0.2, 0.2, 0.2)),
        ]
    )
    prepare = transforms.Compose(
        [
            transforms.CenterCrop(config.test_crop),
            transforms.ToTensor(),
            transforms.Normalize((0.4, 0.5, 0.3), (0.2, 0.2, 0.2)),
        ]
    )
    train = Leaves(15, config.photo_side, config.species).transform_first(augment)
    test = Leaves(7, config.photo_side, config.species).transform_first(prepare)
    return (
        gluon.data.DataLoader(train, config.batch_size, shuffle=True),
        gluon.data.DataLoader(test, config.batch_size),
    )
