"""`n_jobs`: a call in an ordinary process, made on ranks that mpimine starts.

The caller is no rank. It cuts its data into shares, and each rank makes the same public call on its
own share, as a script under mpirun would. So a job needs no code of its own for this. The result
returns by its job's layout, and so has all that a pickle of it has.

    calls.py       decides where a call runs, and gives the caller its answer
    shares.py      measures the data, and cuts it into shares
    pool.py        starts, keeps, watches and ends the ranks
    rank.py        the program that each rank runs
    channel.py     objects and arrays between the caller and one rank, through shared memory
    gathering.py   from the ranks' shares of a result to one whole result
"""
