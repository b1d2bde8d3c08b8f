import numpy as np

from cismo.engine.modules.hashing import Draws


def test_random_numbers_are_splitmix64(device):
    draws = Draws(device.xp, device.put(np.array([0, 1234567], np.uint64)))
    numbers = np.array([device.get(draws.below(1 << 31)) for _ in range(70)])
    assert numbers[0, 0] == 0xE220A8397B1DCDAF >> 33
    assert numbers[:2, 1].tolist() == [6457827717110365317 >> 33, 3203168211198807973 >> 33]
    assert len(np.unique(numbers)) == 140
