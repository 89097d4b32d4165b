from dataclasses import dataclass


@dataclass
class Config:
    photo_side: int = 20
    crop: int = 16
    test_crop: int = 16
    species: int = 4
    width: int = 6
    batch_size: int = 5
