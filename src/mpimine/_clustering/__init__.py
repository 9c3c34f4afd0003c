"""The code that DBSCAN and HDBSCAN share once the points have their labels.

result.py      `Clustering`, the fields of every result
catalogue.py   a row for each cluster: its size, centre and bounding box
shapes.py      the catalogue's boxes, centres, radii and representatives
statistics.py  the catalogue's extremes, means and standard deviation of a passthrough column
passes.py      such totals for more clusters than fit in memory
layout.py      the stored result
exports.py     LAS and GeoJSON output
summary.py     the printed table of the largest clusters
report.py      the maps and size charts of a report
new_points.py  reading new points for a model
    predict.py     the command `apply` for a clustering
estimator.py   the base class of both estimators
synthetic.py   points for `generate`
"""
