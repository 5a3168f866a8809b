"""From logs to one run for each training.

survey       reads each log alone, and groups into jobs those that may be of one training
  sketches, candidates    the index that finds them
grouping     within a job, applies the rules in order:
  checkpoints             copies of one history
  launches                a log that carries on from another
  repeats                 logs that share a curve: `alignment` finds it, `verdicts` weighs it
  streams                 a job's stdout and stderr
  parts                   logs of one folder that share none
merge        makes one run of them, on the steps and the clock that `placing` gives
"""
