"""A task's classes from the likeliest down, with equals in the order of their codes. Few tasks need them sorted."""

import numpy as np

from crowdcost.core.labels import Codes, Floats, Offsets


def place_of(belief: Floats, label: Codes) -> Offsets:
    """[task]: how many classes come before its label. `belief` is [task, class]."""
    own = np.take_along_axis(belief, label[:, None], axis=1)
    is_earlier = np.arange(belief.shape[1]) < label[:, None]
    place: Offsets = ((belief > own) | ((belief == own) & is_earlier)).sum(axis=1)
    return place


def class_at(belief: Floats, task: Offsets, place: Offsets) -> Codes:
    """For each of these tasks, the class that has so many before it."""
    label: Codes = belief.argmax(axis=1).astype(np.int32)[task]
    later = np.flatnonzero(place)
    label[later] = np.argsort(-belief[task[later]], axis=1, kind="stable")[np.arange(len(later)), place[later]]
    return label
