import numpy as np

from cismo.engine.conservation import weighted_identity


def test_an_insertion_costs_its_species_one_vote():
    reference, near, far = (np.frombuffer(row, np.uint8) for row in (b"Ac-GT", b"AC-GA", b"TCTG."))
    assert weighted_identity(reference, [(1, near), (4, far)], 5).tolist() == [51, 255, 51, 0]
