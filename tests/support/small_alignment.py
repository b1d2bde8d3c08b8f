"""Two genes on one short chromosome, and a way to read a store back."""

import numpy as np

from cismo.engine.masking import Mask
from cismo.io.promoters import Promoters

GENES = "chr1\t30\t50\tplus\t0\t+\nchr1\t5\t25\tminus\t0\t-\n"


def regions(store, mask="none"):
    promoters = Promoters(store, np.arange(len(store)), Mask.parse(mask, len(store.species)))
    return dict(zip(promoters.names, promoters.load().texts(), strict=True))
