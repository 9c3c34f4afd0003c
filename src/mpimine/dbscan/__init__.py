"""DBSCAN, with scikit-learn's labels.

The command goes through `cli/job.py`, which calls `JOB.run` of job.py. To follow a run from the
file to the labels, read driver.py and then `algorithm/__init__.py`.

    job.py, options.py   what the command line knows of the job
    api.py               the estimator `DBSCAN`
    driver.py            read, cluster, describe
    result.py            the result, and its printed summary
    layout.py            the result in HDF5, CSV and Parquet
    report.py            the result as a page
    new_points.py        labels for new points
    predict.py           those labels as the command `apply`
    estimate.py          --estimate
"""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.dbscan.api import DBSCAN

__all__ = ["DBSCAN"]
__getattr__, __dir__ = exports(__name__, DBSCAN="api")
