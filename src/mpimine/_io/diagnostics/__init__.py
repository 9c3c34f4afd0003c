"""The one place that decides whether something odd about an input is clear or ambiguous.

Clear: anyone who saw the file would read it one way. The job reads it so, and `Team.note` says
what it did and which option overrules that. Ambiguous: two readings are likely, and their answers
differ. `Team.ambiguous` records the options for each, and the job ends once the input is read.

Each module has one subject. Its functions take facts that don't depend on the rank count, such as
names, the first rows or counts over all ranks. What an option states is never ambiguous.
"""
