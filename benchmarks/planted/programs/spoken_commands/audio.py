import numpy as np

FRAME = 16
BANDS = 9


def spectrogram(wave):
    frames = wave.reshape(-1, FRAME)
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME), axis=1))
    levels = np.log1p(power).T
    return levels.astype("float32")


def with_spectrogram(wave, word):
    return spectrogram(wave), word
