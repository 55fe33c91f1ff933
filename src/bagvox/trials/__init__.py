"""Trial lists, score files and manifests, and the names in them.

`reading` reads a list into the `Trials` of `trial_list`. On the way, `sheets` splits lines into cells, and `detection`
chooses one of the `layouts`, with the help of `headers`. `scored` matches a score file with a trial list.
"""
