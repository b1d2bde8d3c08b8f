"""`activity`: every factor's activity in every cell."""

from cismo.api.public import public
from cismo.methods.activity import find_activities
from cismo.methods.job import Job, start
from cismo.options.activity import ActivityOptions
from cismo.questions.cells import open_cells
from cismo.questions.inputs import open_library
from cismo.questions.library import with_library
from cismo.results.activity import Activity


@public(ActivityOptions)
def activity(options: ActivityOptions) -> Activity:
    """Score every known matrix in every cell or sample, from its reads in peaks or genes.

    Examples
    --------
    >>> import pandas as pd
    >>> data = cismo.simulate("sim", kind="singles", regions=300, length=300, planted=60)
    >>> genes = [f"SIM{number:06}" for number in range(1, 301)]
    >>> counts = pd.DataFrame({"resting": [10] * 60 + [20] * 240, "active": [20] * 60 + [10] * 240}, genes)
    >>> z = cismo.activity(data / "promoters.fa", counts=counts, library=data / "library.jaspar").to_anndata()
    >>> z[:, z.var["name"] == "HNF4A"].to_df().idxmax().tolist()
    ['active']
    """
    with start(options) as job:
        return score_cells(job, options)


def score_cells(job: Job, options: ActivityOptions) -> Activity:
    cells = open_cells(job, options)
    options = with_library(job, cells.source, options)
    outcome = find_activities(job, options, cells, open_library(job, options.library))
    return Activity.of(outcome, job.record(options, species=cells.source.species, **outcome.facts))
