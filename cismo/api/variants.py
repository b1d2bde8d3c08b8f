"""`variants`."""

from cismo.api.public import public
from cismo.batches.answers import answer
from cismo.methods.job import start
from cismo.options.variants import VariantsOptions
from cismo.results.variants import VariantResult


@public(VariantsOptions)
def variants(options: VariantsOptions) -> VariantResult:
    """Find the alleles that make or break a site, and what each does to the prediction of a model.

    Examples
    --------
    >>> import pandas as pd
    >>> alleles = pd.DataFrame({"chromosome": ["MET28"], "position": [13], "ref": ["C"], "alt": ["A"]})
    >>> found = cismo.variants({"MET28": "TTGACTAAGTCACGTGATATAAGC"}, alleles, library="jaspar:fungi:CBF1")
    >>> found.changes["change"].tolist()
    ['lost']
    """
    with start(options) as job:
        return answer(job, options)
