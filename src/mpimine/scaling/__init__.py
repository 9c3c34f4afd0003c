"""Speedup, scaleup and sizeup experiments. The command starts MPI jobs, and is not one itself.

plan.py           the options, and the settings that each experiment times
workloads.py      the job's input and options at each size of the data
copying.py        the one-rank step that writes copies of an input
point_copies.py   copies of points, laid side by side
basket_copies.py  copies of baskets that are named by a column
runs.py           runs the jobs, and keeps each finished run in a file
table.py          the ratios, the CSV file and the printed summary
captions.py       what a figure says of the job, the data and the machine
plots.py          the figures
"""
