"""Tiny generated images whose right segmentation is known."""

import numpy as np
import PIL.Image


def halves(left, right, dtype=np.uint8, shape=(40, 60)):
    pixels = np.empty(shape + np.shape(left), dtype)
    pixels[:, : shape[1] // 2], pixels[:, shape[1] // 2 :] = left, right
    return pixels


def quadrants(shape=(60, 90), noise=0.0):
    """RGB pixels and their four true regions."""
    y, x = np.indices(shape)
    truth = 2 * (y >= shape[0] // 3) + (x >= shape[1] // 2)
    colours = np.array([(200, 40, 40), (40, 170, 60), (40, 60, 200), (230, 220, 90)])
    pixels = colours[truth] + np.random.default_rng(0).normal(0, noise, (*shape, 3))
    return pixels.clip(0, 255).astype(np.uint8), truth


def save(path, pixels, **options):
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


def agreement(labels, truth):
    """The share of pixels that are right, counting both splits and mergers as wrong."""
    a, b = (np.unique(each, return_inverse=True)[1].ravel() for each in (labels, truth))
    joint = np.zeros((a.max() + 1, b.max() + 1))
    np.add.at(joint, (a, b), 1)
    return min(joint.max(0).sum(), joint.max(1).sum()) / a.size


def codes(notices):
    return [notice.code for notice in notices]
