from mpimine.cli.main import main

main("tally")
